"""Real ranks, each with its tensors on a GPU. On a machine with one, they share it."""

import shutil
import sysconfig

import pytest

import oarlock as paddle
from oarlock.backends import devices

RANK = """
import copy
import os
import numpy as np
import paddle
import paddle.distributed as dist
from paddle import nn

assert paddle.get_device() == "cpu"
dist.init_parallel_env()
rank, number = dist.get_rank(), os.environ["FLAGS_selected_gpus"]
assert paddle.get_device() == f"gpu:{number}" == f"gpu:{dist.ParallelEnv().device_id}"

x = paddle.full([3], rank + 1.0)
dist.all_reduce(x)
gathered = []
dist.all_gather(gathered, paddle.full([2], rank, "bfloat16"))
sent = paddle.arange(4).reshape([2, 2]).T * (1 - rank)
dist.send(sent, 1) if rank == 0 else dist.recv(sent, 0)
assert all(each.is_cuda for each in (x, sent, *gathered))
assert x.tolist() == [3, 3, 3] and sent.tolist() == [[0, 2], [1, 3]]
assert [each.tolist() for each in gathered] == [[0, 0], [1, 1]]

# The batch norm's statistics cross the ranks inside an op, in both directions.
rows = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")
gradients = {}
for place in ("cpu", "gpu"):
    paddle.set_device("cpu")  # So that nothing relies on the default.
    paddle.seed(rank)
    model = nn.Sequential(nn.Linear(4, 3), nn.SyncBatchNorm(3), nn.Linear(3, 2)).to(place)
    model.unused = model.create_parameter([2], dtype="float16", device=place)
    loss = dist.DataParallel(model)(paddle.to_tensor(rows[rank::2], place=place)).tanh().sum()
    (loss + model.unused.sum() if rank else loss).backward()
    assert {each.grad.is_cuda for each in model.parameters() if each.trainable} == {place == "gpu"}
    gradients[place] = [each.grad.numpy() for each in model.parameters() if each.trainable]
    assert model.unused.grad.tolist() == [0.5, 0.5]
for pair in zip(*gradients.values()):
    np.testing.assert_allclose(*pair, atol=1e-2)

paddle.set_device("gpu")
layers = [each for _ in range(4) for each in (paddle.nn.Linear(4, 4), paddle.nn.Tanh())]
plain = paddle.nn.Sequential(*layers)
converted = dist.DataParallel(paddle.jit.to_static(copy.deepcopy(plain), full_graph=True))
plain.set_state_dict(converted.state_dict())
for step in range(7):  # The last three replay both passes as CUDA graphs.
    batch = paddle.to_tensor(np.random.default_rng(step).standard_normal((4, 4), "f"))
    converted(batch[rank::2]).square().mean().backward()
    plain(batch).square().mean().backward()
    for pair in zip(converted.parameters(), plain.parameters()):
        np.testing.assert_allclose(*(each.grad.numpy() for each in pair), atol=1e-5)
print("agreed")
"""


def test_two_ranks_agree_with_the_cpu(write, python):
    pytest.importorskip("mpi4py")
    if not (shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")):
        pytest.skip("needs MPI's mpiexec")
    gpus = f"0,{1 % paddle.device.device_count()}"
    result = python("-m", "oarlock", "launch", "--gpus", gpus, write("rank.py", RANK))
    assert result.stdout.count("agreed") == 2


def test_ranks_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(devices, "_gpu", None)
    monkeypatch.setattr(devices, "gpu_count", lambda: 4)
    for name, text in {"PMI_RANK": "13", "PMI_SIZE": "16", "MPI_LOCALRANKID": "5"}.items():
        monkeypatch.setenv(name, text)
    assert devices.selected_gpu() == 1
    monkeypatch.setenv("FLAGS_selected_gpus", "3")
    assert devices.selected_gpu() == 3

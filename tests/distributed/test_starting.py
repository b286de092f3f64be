"""The ways to start a job."""

import json
import os
import signal

import pytest

import oarlock as paddle
from oarlock.backends.cpu.runtime import threads
from oarlock.cli import main
from oarlock.distributed.launching import plan
from oarlock.foundation import job


def test_paddles_launcher(python, write, tmp_path):
    program = """
        import os, sys
        rank = os.environ["PADDLE_TRAINER_ID"]
        print(sys.argv[1:], os.environ["OMP_NUM_THREADS"], rank * 3000, end="")
        """
    words = [":", "--", "a b", "-n"]
    result = python(
        *("-m", "oarlock", "run", "-m", "paddle.distributed.launch"),
        *("--nproc_per_node", 2, "--log_dir", "logs", write("main.py", program), *words),
        OMP_NUM_THREADS="",
    )
    lines = [
        f"{words} {max(1, threads.usable_cores() // 2)} {str(rank) * 3000}" for rank in range(2)
    ]
    assert sorted(result.stdout.splitlines()) == [f"[rank {n}] {lines[n]}" for n in range(2)]
    assert (tmp_path / "logs" / "workerlog.1").read_text() == lines[1]


def test_spawn_returns_results_raises_failures_and_passes_on_ctrl_c(python, write):
    program = """
        import os, signal, time, traceback
        import paddle
        import paddle.distributed as dist

        def work(offset):
            dist.init_parallel_env()
            dist.all_reduce(x := paddle.to_tensor(dist.get_rank() + offset))
            return x.item() / (dist.get_rank() + offset - 1)

        def interrupt(parent):
            try:
                os.kill(parent, signal.SIGINT)
                time.sleep(600)
            except KeyboardInterrupt:
                print("saving")

        if __name__ == "__main__":
            job = dist.spawn(work, (2,), nprocs=2, join=False, backend="gloo")
            assert job.join()
            print([queue.get() for queue in job.return_queues])
            try:
                dist.spawn(work, (0,), nprocs=2, backend="auto")
            except RuntimeError:
                traceback.print_exc()
            dist.spawn(interrupt, (os.getpid(),), nprocs=1, join=False).join()
        """
    result = python("-m", "oarlock", "run", write("main.py", program), check=False)
    assert result.stdout == "[5.0, 2.5]\n[rank 0] saving\n", result.stderr
    failure = result.stderr.partition("spawn: rank 1 failed with exit status 1")[2]
    assert result.returncode == -signal.SIGINT and "ZeroDivisionError" in failure


def test_train_on_two_ranks(python, tmp_path):
    result = python("-m", "oarlock", "train", "-n", 2, "--epochs", 3, "--out", "run")
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert record["metrics"]["test_accuracy"] > 0.9
    assert result.stdout.count("\ntest accuracy") == 1 and "[rank 1]" not in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x.py"], "needs -n, --hosts or --hostfile"),
        (["-n2", "x.py"], "there is no x.py"),
        (["-n", "2", "--timeout=0", "-m", "x"], "needs a positive number of seconds, got '0'"),
        (["--hostfile", "nowhere", "-m", "x"], "nowhere"),
    ],
)
def test_bad_launch(capsys, words, message):
    assert main(["launch", *words]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1, 1)),
        (
            {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_STEP_NUM_NODES": "2"},
            (5, 8, 4),
        ),
        ({"PMI_RANK": "1", "PMI_SIZE": "4", "MPI_LOCALNRANKS": "2"}, (1, 4, 2)),
        ({"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "3"}, (2, 3, 3)),
    ],
)
def test_place_in_the_job(monkeypatch, variables, place):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (
        paddle.distributed.get_rank(),
        paddle.distributed.get_world_size(),
        job.local_size(),
    ) == place


@pytest.mark.parametrize(("bound_to", "count"), [(32, 8), (16, 8), (8, 8), (2, 2)])
def test_four_ranks_share_32_cores_however_they_are_bound(monkeypatch, bound_to, count):
    def affinity(process):
        return set(range(32 if process else bound_to))

    monkeypatch.setattr(os, "sched_getaffinity", affinity, raising=False)
    monkeypatch.setattr(threads, "usable_cores", lambda: bound_to)
    monkeypatch.setenv("PADDLE_LOCAL_SIZE", "4")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.thread_count.__wrapped__() == count


def test_open_mpi_is_told_not_to_bind(monkeypatch, write):
    mpiexec = write("mpiexec", "#!/bin/sh\necho 'mpirun (Open MPI) 5.0.11'")
    mpiexec.chmod(0o755)
    monkeypatch.setattr(plan, "_program", {"mpiexec": str(mpiexec)}.get)
    assert "--bind-to none" in " ".join(plan.Plan(["x"], 2).launcher()[0])
    with pytest.raises(ValueError, match="MPICH for --rsh"):
        plan.Plan(["x"], 2, {"a": 2}, "rsh").launcher()


def test_one_process_keeps_the_models_keys_and_saves_it(tmp_path):
    layer = paddle.nn.Linear(2, 2)
    model = paddle.DataParallel(layer)
    assert list(model.state_dict()) == ["weight", "bias"]
    paddle.jit.save(model, tmp_path / "m", [paddle.static.InputSpec([None, 2])])
    x = paddle.ones([3, 2])
    assert paddle.allclose(paddle.jit.load(tmp_path / "m")(x), layer(x))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda dist, x: dist.all_reduce([1.0]), TypeError),
        (lambda dist, x: dist.all_reduce(x, op=9), ValueError),
        (lambda dist, x: dist.all_reduce(x.astype("int64"), dist.ReduceOp.AVG), TypeError),
        (lambda dist, x: dist.broadcast(x, 1), ValueError),
        (lambda dist, x: dist.send(x, 0), ValueError),
        (lambda dist, x: dist.all_gather([x, x], x), ValueError),
        (lambda dist, x: dist.scatter(x, [x[:1]]), ValueError),
        (lambda dist, x: dist.new_group([0, 0]), ValueError),
        (lambda dist, x: dist.new_group(backend="nccl"), ValueError),
        (lambda dist, x: dist.spawn(lambda: None, nprocs=2), TypeError),
        (lambda dist, x: dist.spawn(print, xpus="0"), NotImplementedError),
        (
            lambda dist, x: setattr(dist.fleet.DistributedStrategy(), "amp", True),
            NotImplementedError,
        ),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call(paddle.distributed, paddle.ones([2]))


def test_the_launcher_deals_out_gpus(launch, write):
    script = write("show.py", "import os; print('gpu', os.environ['FLAGS_selected_gpus'])")
    lines = sorted(launch("--gpus", "5,2", script).stdout.splitlines())
    assert [line.split()[-1] for line in lines] == ["5", "2"]
    assert "such as 0,1" in launch("--gpus", "first", script, check=False).stderr

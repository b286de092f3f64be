"""On every rank, or on just one: each collective against NumPy."""

import numpy as np
import paddle
import paddle.distributed as dist
from numpy.testing import assert_array_equal
from scenarios import run_all

RANK, RANKS = dist.get_rank(), dist.get_world_size()
EVERY, LAST = range(RANKS), RANKS - 1
OPS = {"SUM": np.sum, "MAX": np.max, "MIN": np.min, "PROD": np.prod, "AVG": np.mean}


def values(rank, dtype="float32"):
    return (np.arange(6).reshape(2, 3) % 3 + rank).astype(dtype)


def own(dtype="float32"):
    """Not dense in memory."""
    return paddle.to_tensor(values(RANK).T.copy()).astype(dtype).t()


def check_all_reduce_and_reduce():
    for name, function in OPS.items():
        for dtype in ("float32", "float64", "float16", "bfloat16", "int32", "int64", "uint8"):
            if name == "AVG" and "float" not in dtype:
                continue
            expected = function([values(rank) for rank in EVERY], axis=0)
            everywhere, at_root = own(dtype), own(dtype)
            dist.all_reduce(everywhere, getattr(dist.ReduceOp, name))
            dist.reduce(at_root, LAST, getattr(dist.ReduceOp, name))
            assert_array_equal(everywhere.astype("float32"), expected)
            assert_array_equal(
                at_root.astype("float32"), expected if RANK == LAST else values(RANK)
            )


def check_odd_tensors():
    truth, nothing, number = (
        paddle.to_tensor([RANK == 0, False]),
        paddle.zeros([0, 2]),
        paddle.ones([]),
    )
    for tensor in (truth, nothing, number):
        dist.all_reduce(tensor)
    assert (truth.tolist(), nothing.shape, number.item()) == ([True, False], [0, 2], RANKS)
    for op in (dist.ReduceOp.MAX, dist.ReduceOp.MIN):
        x = paddle.to_tensor([np.nan if rank == RANK else 1.0 for rank in EVERY] + [2.0])
        dist.all_reduce(x, op)
        assert_array_equal(x, [np.nan] * RANKS + [2])


def check_broadcast_scatter_and_gathers():
    dist.broadcast(x := own(), LAST)
    assert_array_equal(x, values(LAST))
    dist.scatter(x, [own() + rank for rank in EVERY] if RANK == 0 else None, src=0)
    assert_array_equal(x, values(RANK))
    filled, joined = [paddle.zeros([2, 3]) for _ in EVERY], paddle.zeros([2 * RANKS, 3])
    for target in (empty := [], filled, joined):
        dist.all_gather(target, own())
    for result in (paddle.stack(empty), paddle.stack(filled), joined.reshape([-1, 2, 3])):
        assert_array_equal(result, [values(rank) for rank in EVERY])
    dist.gather(own(), rows := [], dst=LAST)
    assert [row.tolist() for row in rows] == [values(r).tolist() for r in EVERY if RANK == LAST]


def check_reduce_scatter_and_alltoall():
    dist.reduce_scatter(x := own(), [own() * rank for rank in EVERY])
    assert_array_equal(x, sum(values(rank) for rank in EVERY) * RANK)
    dist.alltoall(received := [], [own() + 10 * rank for rank in EVERY])
    assert_array_equal(paddle.stack(received), [values(rank) + 10 * RANK for rank in EVERY])
    out = paddle.zeros([sum(EVERY), 2], "int64")
    sent = paddle.full([RANK * RANKS, 2], RANK, "int64")
    dist.alltoall_single(out, sent, [RANK] * RANKS, list(EVERY))
    assert out[:, 0].tolist() == [rank for rank in EVERY for _ in range(rank)]


def check_tasks_in_any_order():
    tensors = [own(), paddle.full([300_000], RANK), own()]
    tasks = [dist.all_reduce(tensor, sync_op=bool(RANK % 2)) for tensor in tensors]
    dist.wait(tensors[2])
    assert_array_equal(tensors[2], sum(values(rank) for rank in EVERY))
    while not tasks[1].is_completed():
        pass
    assert tasks[0].wait() and (tensors[1] == sum(EVERY)).all()


def check_ring():
    if RANKS == 1:
        return
    following, previous = (RANK + 1) % RANKS, (RANK - 1) % RANKS
    received = [paddle.zeros([2, 3]) for _ in range(2)]
    work = [dist.P2POp(dist.isend, own() * factor, following) for factor in (1, 2)]
    work += [dist.P2POp(dist.irecv, tensor, previous) for tensor in received]
    for task in reversed(dist.batch_isend_irecv(work)):
        task.wait()
    assert_array_equal(paddle.stack(received), [values(previous), 2 * values(previous)])
    if RANK == 0:
        dist.send(own(), 1)
        dist.send_object_list(["é", None], 1)
    elif RANK == 1:
        dist.recv(x := own(), 0)
        dist.recv_object_list(objects := [0, 0], 0)
        assert (x.tolist(), objects) == (values(0).tolist(), ["é", None])


def check_objects():
    dist.all_gather_object(everyone := [], {"text": "x" * 100 * RANK, "tensor": own()})
    assert [len(each["text"]) for each in everyone] == [100 * rank for rank in EVERY]
    assert_array_equal(everyone[LAST]["tensor"], values(LAST))
    dist.broadcast_object_list(shared := [RANK, "y" * RANK], LAST)
    dist.scatter_object_list(share := [], [[rank] * rank for rank in EVERY], 0)
    assert (shared, share) == ([LAST, "y" * LAST], [[RANK] * RANK])


def check_groups():
    ranks = sorted({0, LAST})
    group = dist.new_group(ranks)
    assert dist.get_group(group.id) is group and group.is_member() == (RANK in ranks)
    if RANK in ranks:
        assert (dist.get_rank(group), group.nranks) == (ranks.index(RANK), len(ranks))
        dist.broadcast(x := own(), LAST, group)
        dist.barrier(group)
        assert_array_equal(x, values(LAST))
        model = paddle.DataParallel(paddle.nn.Linear(1, 1), group=group)
        model(paddle.full([1, 1], RANK)).backward()
        assert model.parameters()[0].grad.item() == np.mean(ranks)


def check_collectives_in_a_converted_function():
    @paddle.jit.to_static(full_graph=True)
    def function(x):
        total, first, rows = x + 0, x + 0, []
        dist.all_reduce(total)
        dist.broadcast(first, 0)
        dist.all_gather(rows, x)
        return total + first + rows[-1]

    for scale in (1, 2):
        expected = sum(values(rank) for rank in EVERY) + values(0) + values(LAST)
        assert_array_equal(function(own() * scale), expected * scale)


def check_sampler_shares_the_data():
    sampler = paddle.io.DistributedBatchSampler(range(4 * RANKS), 2, shuffle=True)
    dist.all_gather_object(shares := [], [index for batch in sampler for index in batch])
    assert sorted(index for share in shares for index in share) == list(range(4 * RANKS))


run_all(globals())

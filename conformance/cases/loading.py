"""Datasets, samplers and the DataLoader."""

import numpy as np

from conformance.language import check, each, integers, normal
from conformance.subject import paddle

program = check.using(gradients=False, static=False)
io = paddle.io


class Records(io.Dataset):
    def __init__(self, count=5):
        self.count = count

    def __getitem__(self, index):
        return {"x": np.full(2, index, "float32"), "rest": (index, index / 2, f"name {index}")}

    def __len__(self):
        return self.count


class Stream(io.IterableDataset):
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return iter(np.arange(self.count).reshape(-1, 1))


def loaded(kind, argument, **options):
    # `list` would ask for a length, which Paddle refuses for a stream.
    return [batch for batch in io.DataLoader(kind(argument), **options)]  # noqa: C416


program(loaded, Records, 5, batch_size=2, drop_last=each(False, True))
program(loaded, Records, 5, batch_size=None)
program(loaded, Records, 5, batch_size=3, collate_fn=lambda samples: [samples[-1]["x"]])
program(loaded, Records, 5, batch_size=0)
program(loaded, Records, 5, num_workers=-1)
program(loaded, Records, 5, timeout=-1)
program(loaded, Records, 5, prefetch_factor=0)
program(loaded, Records, 5, batch_sampler=[[4, 0], [2]], batch_size=each(1, 2))
program(loaded, Stream, 6, batch_size=4, drop_last=each(False, True))
program(loaded, Stream, 6, shuffle=True)
program(loaded, Records, 5, batch_size=2, num_workers=2)


def sampled(name, count, **options):
    sampler = getattr(io, name)(Records(count), **options)
    return [" ".join(map(str, batch)) for _ in range(2) for batch in sampler], len(sampler)


program(sampled, "BatchSampler", 5, batch_size=each(0, 2, 7), drop_last=each(False, True))
program(
    sampled,
    "DistributedBatchSampler",
    each(2, 10),
    batch_size=2,
    num_replicas=3,
    rank=each(0, 2),
    shuffle=each(False, True),
    drop_last=each(False, True),
)
program(sampled, "DistributedBatchSampler", 5, batch_size=2, num_replicas=each(0, 2), rank=-1)
program(lambda: io.BatchSampler(batch_size=2))
program(lambda: io.BatchSampler(sampler=io.SequenceSampler(Records()), shuffle=True))
program(lambda: io.RandomSampler(Records(), num_samples=9))


def items(dataset):
    return [dataset[index] for index in range(len(dataset))]


program(
    lambda x, y: items(io.TensorDataset([x, y])), normal(3, 2, grad=False), integers(each(3, 4))
)
program(lambda x: items(io.Subset(io.TensorDataset([x]), [2, 0])), integers(3))
program(
    lambda x, y: items(io.ConcatDataset([io.TensorDataset([x]), io.TensorDataset([y])])),
    integers(2),
    integers(1),
)
program(
    lambda x, y: items(io.ComposeDataset([io.TensorDataset([x]), io.TensorDataset([y])])),
    integers(2),
    integers(each(2, 3)),
)
program(lambda: list(iter(io.ChainDataset([Stream(2), Stream(1)]))))
program(
    lambda sizes: list(map(len, io.random_split(Records(7), sizes))),
    each([3, 4], [0.5, 0.5], [3, 3]),
)

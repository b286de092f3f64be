import numpy as np
import pytest

import oarlock
from oarlock import io


class Stream(io.IterableDataset):
    def __iter__(self):
        assert io.get_worker_info() is None
        return iter(range(5))


def values(loader):
    return [batch.tolist() for batch in loader]


def test_fields_are_collated_with_paddles_types():
    sample = (
        np.ones((2, 3), "float32"),
        oarlock.to_tensor([1.0], stop_gradient=False),
        1,
        {"score": 0.5, "name": "cat"},
    )
    ((image, tensor, label, extra),) = io.DataLoader([sample] * 4, batch_size=4)
    assert (image.shape, image.dtype) == ([4, 2, 3], oarlock.float32)
    assert (tensor.shape, tensor.stop_gradient) == ([4, 1], True)
    assert (label.tolist(), label.dtype) == ([1] * 4, oarlock.int64)
    assert (extra["score"].dtype, extra["name"]) == (oarlock.float64, ["cat"] * 4)


@pytest.mark.parametrize("dataset", [range(5), Stream()])
def test_batching(dataset):
    assert values(io.DataLoader(dataset, batch_size=2)) == [[0, 1], [2, 3], [4]]
    assert values(io.DataLoader(dataset, batch_size=2, drop_last=True)()) == [[0, 1], [2, 3]]
    assert list(io.DataLoader(dataset, batch_size=None)) == [0, 1, 2, 3, 4]


def test_lengths():
    loader = io.DataLoader(range(5), batch_size=2)
    assert len(loader) == len(loader()) == 3
    assert len(io.DataLoader(range(5), batch_size=None)) == 5
    with pytest.raises(ValueError, match="no length"):
        len(io.DataLoader(Stream()))


def test_shuffling_keeps_samples_whole():
    oarlock.seed(0)
    numbers = oarlock.arange(20)
    ((x, y),) = io.DataLoader(io.TensorDataset([numbers, -numbers]), batch_size=20, shuffle=True)
    assert sorted(x.tolist()) == numbers.tolist() != x.tolist() == (-y).tolist()


def test_custom_sampler_and_collation():
    loader = io.DataLoader(
        range(5), batch_sampler=[[4, 0], [2]], collate_fn=lambda batch: (np.array(batch), "tag")
    )
    assert [[x.tolist(), tag] for x, tag in loader] == [[[4, 0], "tag"], [[2], "tag"]]


def test_a_batch_does_not_share_the_datasets_memory():
    data = np.zeros((1, 2), "float32")
    (batch,) = io.DataLoader(data, batch_size=None)
    batch[0] = 1.0
    assert not data.any()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([np.zeros(2), np.zeros(3)], r"same shape, got \[2\] and \[3\]"),
        ([(1, 2), (1,)], "same number of fields, got 2 and 1"),
        ([None, None], "got NoneType"),
    ],
)
def test_samples_that_cannot_be_collated(samples, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(io.DataLoader(samples, batch_size=2))


def test_a_stray_stop_iteration_does_not_end_the_epoch_quietly():
    class Broken(io.Dataset):
        def __getitem__(self, index):
            raise StopIteration

        def __len__(self):
            return 1

    with pytest.raises(RuntimeError):
        list(io.DataLoader(Broken()))


def test_what_cannot_be_honoured_raises():
    with pytest.raises(ValueError, match="DataLoader"):
        io.DataLoader(range(4), places=["xpu:0"])
    with pytest.raises(NotImplementedError, match="DataLoader"):
        io.DataLoader(range(4), feed_list=["x"])


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        (Stream(), {"shuffle": True}),
        (Stream(), {"batch_sampler": [[0]]}),
        (range(4), {"batch_sampler": [[0]], "batch_size": 2}),
        (range(4), {"batch_size": None, "shuffle": True}),
        (range(4), {"batch_size": 0}),
        (range(4), {"num_workers": -1}),
    ],
)
def test_contradictory_options_raise(dataset, options):
    with pytest.raises(ValueError, match="DataLoader: needs"):
        io.DataLoader(dataset, **options)

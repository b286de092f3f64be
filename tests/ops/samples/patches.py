import numpy as np

from oarlock.foundation.windows import Window
from tests.ops.samples import Row, real

UNEVEN = Window((2, 1), (1, 0), (0, 1), (1, 2))


def pairs(patches_shape, image, window):
    """Each element of the patches that is not padding, and its pixel."""
    for i, j, row, column in np.ndindex(patches_shape[2:]):
        y = row * window.stride[0] + i * window.dilation[0] - window.pad_before[0]
        x = column * window.stride[1] + j * window.dilation[1] - window.pad_before[1]
        if 0 <= y < image[0] and 0 <= x < image[1]:
            yield (..., i, j, row, column), (..., y, x)


def take_patches(x, size, window):
    patches = np.zeros((*x.shape[:2], *size, *window.positions(x.shape[2:], size)))
    for element, pixel in pairs(patches.shape, x.shape[2:], window):
        patches[element] = x[pixel]
    return patches


def add_patches(patches, shape, window):
    x = np.zeros(shape)
    for element, pixel in pairs(patches.shape, shape[2:], window):
        x[pixel] += patches[element]
    return x


ROWS = [
    Row("take_patches", take_patches, (real(2, 2, 3, 3), (2, 2), UNEVEN)),
    Row("add_patches", add_patches, (real(1, 2, 2, 2, 2, 2), (1, 2, 3, 3), UNEVEN)),
]

"""Warps as 3x3 matrices, which take an (x, y, 1) of the result to its place in the source."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid


def shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def affine(
    center: Sequence[float],
    degrees: float,
    translate: Sequence[float] = (0, 0),
    scale: float = 1,
    shear: Sequence[float] = (0, 0),
) -> Array:
    """Shear, turn clockwise and scale about `center`, and then translate."""
    angle, along_x, along_y = map(math.radians, (degrees, *shear))
    cos, sin = round(math.cos(angle), 15), round(math.sin(angle), 15)
    undo = np.eye(3)
    undo[:2, :2] = (
        np.array([[1, math.tan(along_x)], [0, 1]])
        @ np.array([[1, 0], [math.tan(along_y), 1]])
        @ np.array([[cos, sin], [-sin, cos]])
    ) / scale
    x, y = center
    matrix: Array = shift(x, y) @ undo @ shift(-x - translate[0], -y - translate[1])
    return matrix


def rotation(
    size: tuple[int, int],
    degrees: float,
    center: Sequence[float],
    expand: bool,
    grid_origin: Sequence[float] = (0, 0),
) -> tuple[Array, tuple[int, int]]:
    """An anticlockwise turn and its (width, height), which expands to whole pixels of a grid."""
    matrix = affine(center, -degrees)
    if not expand:
        return matrix, size
    width, height = size
    corners = matrix[:2] @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]
    corners = (corners.T - grid_origin).round(9)
    wide, high = (np.ceil(corners.max(0)) - np.floor(corners.min(0))).astype(int).tolist()
    return matrix @ shift((width - wide) / 2, (height - high) / 2), (wide, high)


def perspective(startpoints: object, endpoints: object) -> Array:
    """The projection that moves four points to four others."""
    starts, ends = np.asarray(startpoints, float), np.asarray(endpoints, float)
    if not starts.shape == ends.shape == (4, 2):
        raise invalid("perspective", "four (x, y) points twice", f"{startpoints} and {endpoints}")
    equations = np.zeros((4, 2, 8))
    equations[:, 0, :3] = equations[:, 1, 3:6] = np.c_[ends, np.ones(4)]
    equations[:, :, 6:] = -starts[:, :, None] * ends[:, None, :]
    solution = np.linalg.lstsq(equations.reshape(8, 8), starts.ravel())[0]
    return np.append(solution, 1).reshape(3, 3)


def places(matrix: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """The source's x and y for each whole (x, y) of a result of `size`, as [height, width]."""
    columns, rows = np.arange(size[0]), np.arange(size[1])[:, None]
    x, y, depth = (across * columns + (down * rows + start) for across, down, start in matrix)
    return x / depth, y / depth

"""What transforms are built on, and those that change an image's form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.core.known_values import is_tracing
from oarlock.core.mode import announce_refusal
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, unsupported
from oarlock.vision.transforms import functional as F
from oarlock.vision.transforms.arguments import is_number

__all__ = ["BaseTransform", "Compose", "Normalize", "ToTensor", "Transpose"]

Keys: TypeAlias = Sequence[str] | None


class Compose:
    """Applies `transforms` in turn."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        lines = "".join(f"    {transform}\n" for transform in self.transforms)
        return f"{type(self).__name__}(\n{lines})"


class BaseTransform:
    """A transform of an image, or of a tuple whose first items `keys` describe.

    An item with the key "mask" goes to `_apply_mask`, and so on; items without a key pass through.
    What `_get_params(inputs)` returns is in `self.params` meanwhile.
    """

    def __init__(self, keys: Keys = None) -> None:
        op = type(self).__name__
        self.keys = ("image",) if keys is None else keys
        if not isinstance(self.keys, Sequence):
            raise invalid(op, "a sequence of keys", repr(keys))
        for key in self.keys:
            if not hasattr(self, f"_apply_{key}"):
                raise unsupported(op, f"the key {key!r}")
        self.params: Any = None

    def __class_getitem__(cls, types: object) -> type:
        return cls

    def __call__(self, inputs: Any) -> Any:
        items = list(inputs) if isinstance(inputs, tuple) else [inputs]
        self.params = self._get_params(tuple(items))
        for position, key in enumerate(self.keys[: len(items)]):
            items[position] = getattr(self, f"_apply_{key}")(items[position])
        return items[0] if len(items) == 1 else tuple(items)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _apply_image(self, img: Any) -> Any:
        raise unsupported(type(self).__name__, "the key 'image'")

    def _apply_boxes(self, boxes: Any) -> Any:
        raise unsupported(type(self).__name__, "the key 'boxes'")

    def _apply_mask(self, mask: Any) -> Any:
        raise unsupported(type(self).__name__, "the key 'mask'")

    def _apply_coords(self, coords: Any) -> Any:
        raise unsupported(type(self).__name__, "the key 'coords'")


class RandomTransform(BaseTransform):
    """Draws from Python's and NumPy's global generators, anew for each image."""

    def __call__(self, inputs: Any) -> Any:
        if is_tracing():
            name = type(self).__name__
            announce_refusal(f"a graph would repeat one draw of {name}", "Apply it outside")
            raise unsupported(name, "drawing in a traced function")
        return super().__call__(inputs)


class ToTensor(BaseTransform):
    """`to_tensor` as a transform."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Any:
        return F.to_tensor(img, self.data_format)


class Transpose(BaseTransform):
    """Reorders the axes, by default to put the channels first. A PIL image gives an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        if isinstance(img, Tensor):
            return img.transpose(self.order)
        return np.atleast_3d(np.asarray(img)).transpose(self.order)


class Normalize(BaseTransform):
    """`normalize` as a transform. One number stands for three channels, even on a grey image."""

    def __init__(
        self,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean: Any = [mean] * 3 if is_number(mean) else mean
        self.std: Any = [std] * 3 if is_number(std) else std
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Any) -> Any:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)

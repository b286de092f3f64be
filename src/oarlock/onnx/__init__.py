"""Exporting models to ONNX."""

from oarlock.onnx.api import export

__all__ = ["export"]

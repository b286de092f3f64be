"""Checkpoints in Paddle's `.pdparams` and `.pdopt` layout."""

from oarlock.serialization.background import async_save, clear_async_save_task_queue
from oarlock.serialization.checkpoint import load, save

__all__ = ["async_save", "clear_async_save_task_queue", "load", "save"]

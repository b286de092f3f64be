"""Training without writing the loop, and measuring a network."""

from oarlock.hapi import callbacks
from oarlock.hapi.counting import flops
from oarlock.hapi.model import Model
from oarlock.hapi.readers import batch
from oarlock.hapi.summarizing import summary

__all__ = ["Model", "batch", "callbacks", "flops", "summary"]

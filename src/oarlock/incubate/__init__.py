"""What Paddle keeps under `incubate`: fused layers."""

from oarlock.incubate import autograd, nn, operators

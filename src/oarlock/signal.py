"""Short-time Fourier transforms, and the frames that they work on."""

from oarlock.tensor.spectrograms import frame, istft, overlap_add, stft

__all__ = ["frame", "istft", "overlap_add", "stft"]

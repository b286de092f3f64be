"""`fft` and `signal`."""

from conformance.language import check, each, integers, normal, uniform

BOTH = each(False, True)
NORMS = each("backward", "ortho", "forward")


def transforms(text, suffix=""):
    return each(*(f"fft.{name}{suffix}" for name in text.split()))


def z(*shape, dtype="complex64"):
    return normal(*shape, dtype=dtype)


for names, draw, double in (
    ("fft ifft rfft ihfft", normal, "float64"),
    ("fft ifft irfft hfft", z, "complex128"),
):
    check(transforms(names), draw(3, 4), each(None, 3, 7), each(0, -1))
    check(transforms(names), draw(5, dtype=double), norm=each(NORMS, "none"))
    check(transforms(names), draw(4), each(0, None), 1)
    check(transforms(names, "2"), draw(2, 3, 4), each(None, (4, 3)), each((-2, -1), (2, 0)))
    check(transforms(names, "2"), each(draw(4), draw(2, 2, 2)), each(None, (2, 2, 2)))
    check(transforms(names, "n"), draw(2, 3, 4), each(None, (2, 5)), each(None, (1, 0)), "ortho")
check(transforms("irfft hfft"), normal(2, 4))
check(transforms("fft rfft irfft"), each(integers(4), normal(0, 4)))
check("fft.fft", input=normal(2, 3), dim=0)
check(transforms("fftfreq rfftfreq"), each(1, 4, 5, 0), each(1.0, 0.25), each(None, "float64"))
check(transforms("fftshift ifftshift"), each(normal(3, 4, 5), z(5, 2, 3)), each(None, (0, 2)))

check(
    "signal.frame", each(normal(8), normal(7, 2, 6), z(6)), each(3, 9), each(1, 4), each(0, -1, 1)
)
check(
    "signal.overlap_add", each(normal(3, 4), normal(3, 2, 4), z(2, 2)), each(1, 2, 5), each(0, -1)
)
check("signal.overlap_add", each(integers(3, 4), normal(3)), each(2, 0))
check(
    "signal.stft", each(normal(16), normal(2, 13), z(12)), each(8, 5), center=BOTH, normalized=BOTH
)
check("signal.stft", normal(2, 16), 8, 3, 5, each(None, uniform(5), uniform(4)), onesided=BOTH)
check("signal.stft", normal(16, dtype="float64"), each(8, 20), pad_mode=each("constant", "edge"))
check("signal.stft", z(12), 4, onesided=BOTH)
check("Tensor.stft", normal(12), 4)
check(
    "signal.istft", each(z(5, 4), z(2, 5, 3)), 8, center=BOTH, normalized=BOTH, length=each(None, 4)
)
check("signal.istft", z(5, 4), 8, each(3, 7), 6, each(None, uniform(6, low=0.5)), BOTH)
check("signal.istft", z(each(8, 5), 4), 8, onesided=BOTH, return_complex=BOTH)
check("signal.istft", normal(5, 4), 8)

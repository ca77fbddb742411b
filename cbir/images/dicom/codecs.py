"""A pydicom decoding plugin for the JPEG family, backed by imagecodecs.

It covers 12-bit and lossless JPEG without a copyleft library, and gives the same pixels whatever else is installed.
"""

from typing import Any

from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes a transfer syntax."""
    return syntax in (*_LOSSY_JPEG, *_LOSSLESS_JPEG, *uid.JPEGLSTransferSyntaxes, *_JPEG_2000)


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    """One frame's samples, colours interleaved."""
    import imagecodecs

    syntax, model = runner.transfer_syntax, runner.photometric_interpretation
    # With a buffer to decode into, a stream that is larger than its header says is refused before it is allocated.
    room = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * max(2, runner.pixel_dtype.itemsize))
    options: dict[str, Any] = {"out": room}
    if syntax in _JPEG_2000:
        pixels = imagecodecs.jpeg2k_decode(encoded, **options)
        model = "RGB" if model in ("YBR_ICT", "YBR_RCT") else model
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(encoded, **options)
    else:
        if runner.samples_per_pixel == 3:
            convert = syntax in _LOSSY_JPEG and model.startswith("YBR")
            options |= {"colorspace": "YCbCr" if convert else "RGB", "outcolorspace": "RGB"}
            model = "RGB" if convert else model
        pixels = imagecodecs.jpeg8_decode(encoded, **options)
    runner.set_option("photometric_interpretation", model)
    runner.set_option("planar_configuration", 0)
    return pixels.astype(runner.pixel_dtype, copy=False).tobytes()

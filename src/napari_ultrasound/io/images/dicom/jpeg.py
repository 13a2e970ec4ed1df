"""A pydicom decoder plugin for the kinds of JPEG that Pillow lacks: lossless, 12-bit and JPEG-LS."""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit, *JPEG_LS)


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    if runner.transfer_syntax in JPEG_LS:
        frame = imagecodecs.jpegls_decode(encoded)
    else:
        # With one colour space in and out, the samples come as stored, and pydicom converts them.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        frame = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    if runner.samples_per_pixel == 3:
        runner.set_option("planar_configuration", int(frame.shape[-1] != 3))
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin("napari-ultrasound", (__name__, "decode_frame"))

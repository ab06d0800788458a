"""Decoding of the files that Pillow cannot read, or would truncate to 8 bits."""

import os
import re
import struct
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL.ImageFile import ImageFile

from segmentation.image.conversion import check_image_size
from segmentation.image.image_data import ImageData
from segmentation.io.stored_image import split_alpha

JPEG_XL_SIGNATURES = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
JPEG_SIGNATURE = b"\xff\xd8"
# Baseline, extended, progressive and lossless frames: marker, length, bit depth, height and width.
JPEG_FRAME_MARKERS = range(0xFFC0, 0xFFC4)
JPEG_FRAME_HEADER = struct.Struct(">HHBHH")
PNG_BIT_DEPTH_OFFSET = 24
# The start of a JPEG 2000 codestream, up to the depth of its first component minus 1.
JPEG_2000_DEPTH_PATTERN = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)
# An AVIF pixel information box with one channel of 10 or 12 bits.
AVIF_DEEP_GRAY_PATTERN = re.compile(rb"pixi\0\0\0\0\x01([\x0a\x0c])")
# The aspect ratios that a JPEG XL size header can state in place of the width, by their code from 1.
JPEG_XL_ASPECT_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)


def decode_deep_image(stream: BinaryIO, header: ImageFile) -> ImageData | None:
    """Return the values of a file with more than 8 bits per sample, or None if Pillow is adequate.

    Color AVIF and HEIF files are left to Pillow: they store luma and chroma, not exact RGB values.

    Args:
        stream: The seekable stream of `header`.
        header: The result of `open_with_pillow`, whose pixels are not loaded.
    """
    decoders = {
        "PNG": _decode_png,
        "JPEG2000": _decode_jpeg_2000,
        "PPM": _decode_netpbm,
        "AVIF": _decode_avif,
        "HEIF": _decode_heif,
    }
    if header.format not in decoders:
        return None
    stream.seek(0)
    image = decoders[header.format](stream, header)
    return replace(image, icc_profile=header.info.get("icc_profile")) if image else None


def decode_jpeg_xl(stream: BinaryIO) -> ImageData:
    """Return the first frame of a JPEG XL file, upright.

    Args:
        stream: A stream at the start of the file.
    """
    import imagecodecs

    content = stream.read()
    check_image_size(*_read_jpeg_xl_size(content))
    return split_alpha(imagecodecs.jpegxl_decode(content, index=0))


def decode_deep_jpeg(stream: BinaryIO) -> ImageData | None:
    """Return the values of a JPEG file with more than 8 bits, whose header Pillow rejects, or else None.

    Args:
        stream: A seekable stream at the start of a JPEG file. Its position is changed.
    """
    stream.seek(len(JPEG_SIGNATURE))
    while len(segment := stream.read(JPEG_FRAME_HEADER.size)) == JPEG_FRAME_HEADER.size:
        marker, length, bit_depth, height, width = JPEG_FRAME_HEADER.unpack(segment)
        if marker in JPEG_FRAME_MARKERS and bit_depth > 8:
            import imagecodecs

            check_image_size(width, height)
            stream.seek(0)
            return split_alpha(imagecodecs.jpeg8_decode(stream.read()), bit_depth if bit_depth < 16 else None)
        if marker in JPEG_FRAME_MARKERS or marker < 0xFF00:
            break
        stream.seek(length + 2 - JPEG_FRAME_HEADER.size, os.SEEK_CUR)
    return None


def _decode_png(stream: BinaryIO, _: ImageFile) -> ImageData | None:
    if stream.read(PNG_BIT_DEPTH_OFFSET + 1)[-1] != 16:
        return None
    import imagecodecs

    stream.seek(0)
    return split_alpha(imagecodecs.png_decode(stream.read()))


def _decode_jpeg_2000(stream: BinaryIO, _: ImageFile) -> ImageData | None:
    content = stream.read()
    match = JPEG_2000_DEPTH_PATTERN.search(content)
    if not match or (bit_depth := (match[1][0] & 0x7F) + 1) <= 8:
        return None
    import imagecodecs

    return split_alpha(imagecodecs.jpeg2k_decode(content), bit_depth if bit_depth < 16 else None)


def _decode_netpbm(stream: BinaryIO, header: ImageFile) -> ImageData | None:
    """Pillow rescales the values by the file's maximum. It uses its raw decoder for 8-bit files."""
    if header.mode not in ("I", "RGB") or (header.mode == "RGB" and header.tile[0].codec_name == "raw"):
        return None
    import cv2

    samples = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.dtype != np.uint16:
        return None
    return split_alpha(np.atleast_3d(samples)[..., ::-1])


def _decode_avif(stream: BinaryIO, header: ImageFile) -> ImageData | None:
    content = stream.read()
    boxes = content.partition(b"mdat")[0]
    match = AVIF_DEEP_GRAY_PATTERN.search(boxes)
    if not match or b"pixi\0\0\0\0\x03" in boxes:  # Otherwise the match is the alpha plane of a color image.
        return None
    import imagecodecs

    return split_alpha(imagecodecs.avif_decode(content, index=0), match[1][0])


def _decode_heif(stream: BinaryIO, header: ImageFile) -> ImageData | None:
    if not header.mode.startswith("I;16"):
        return None
    heif = pillow_heif.open_heif(stream, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return split_alpha(np.array(heif), heif.info["bit_depth"])


def _read_jpeg_xl_size(content: bytes) -> tuple[int, int]:
    """Return the width and height in the SizeHeader of ISO 18181-1, which imagecodecs does not expose."""
    offset = 0
    while not content.startswith(JPEG_XL_SIGNATURES[0], offset):
        box_size, box_type = int.from_bytes(content[offset : offset + 4]), content[offset + 4 : offset + 8]
        header_size = 16 if box_size == 1 else 8
        if box_type in (b"jxlc", b"jxlp"):
            offset += header_size + 4 * (box_type == b"jxlp")
            break
        if box_size == 1:
            box_size = int.from_bytes(content[offset + 8 : offset + 16])
        if box_size < header_size:
            raise ValueError("no JPEG XL codestream")
        offset += box_size
    bits = int.from_bytes(content[offset + 2 : offset + 12], "little")

    def read_bits(bit_count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << bit_count)
        return value

    def read_length() -> int:
        return 8 * (read_bits(5) + 1) if is_small else read_bits((9, 13, 18, 30)[read_bits(2)]) + 1

    is_small = read_bits(1)
    height = read_length()
    if ratio_code := read_bits(3):
        numerator, denominator = JPEG_XL_ASPECT_RATIOS[ratio_code - 1]
        return height * numerator // denominator, height
    return read_length(), height

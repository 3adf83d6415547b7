"""Images of any colour mode, upright and on white, as a viewer shows them."""

import io
import struct

import numpy as np
from PIL import Image, ImageOps

from recurra.limits import MAX_PIXELS
from recurra.media import Source, decoding, opened

LIGHT = 224

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_NAMED = "PNG, JPEG, TIFF, BMP or WebP"


def to_png(source: Source) -> bytes:
    """In 8-bit grey."""
    return png_of(shown(source, "L"))


def png_of(image: Image.Image) -> bytes:
    image.info.clear()
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def size_of(png: bytes) -> tuple[int, int]:
    """Its width and height."""
    return struct.unpack_from(">II", png, 16)


def shown(source: Source, mode: str) -> Image.Image:
    with opened(source) as file:
        with decoding(_NAMED):
            image: Image.Image = Image.open(file, formats=_FORMATS)
            is_several = image.format != "MPO" and getattr(image, "is_animated", False)
        check_size(*image.size)
        if is_several:
            raise ValueError("it has several pages or frames. Save each as a file.")
        with decoding(_NAMED):
            return _on_paper(_in_8_bits(ImageOps.exif_transpose(image))).convert(mode)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"it has {width:,} × {height:,} pixels; the limit is {MAX_PIXELS:,}. Scale it down."
        )


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper values. A scanner may use 12 of the 16 bits, and floats 0 to 1."""
    if image.mode[0] not in "IF":
        return image
    values = np.asarray(image, np.float32)
    return Image.fromarray(np.rint(values.clip(0) * (255 / (values.max() or 1))).astype(np.uint8))


def _on_paper(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    visible = image.convert("L").histogram(image.getchannel("A"))
    paper = "white" if any(visible[:LIGHT]) else "black"  # Or white ink would vanish.
    return Image.alpha_composite(Image.new("RGBA", image.size, paper), image)

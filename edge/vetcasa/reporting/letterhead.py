"""The laboratory's name and logo, which head its reports."""

import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_FRAME_PIXELS

LOGO_PX = (600, 200)
"""Over 300 dots an inch, as it is printed."""


@dataclass(frozen=True)
class Letterhead:
    lab_name: str = ""
    logo: bytes | None = None
    """A JPEG."""


def read_logo(path: str | PathLike[str]) -> bytes:
    """Return a picture file as a small JPEG, upright and on white. Raises `InputError`."""
    from PIL import Image, ImageOps

    remedy = "save the logo as PNG or JPEG"
    if not Path(path).is_file():
        raise InputError(path, "is not a file", "check the logo's path")
    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")) as opened:
            if opened.width * opened.height > MAX_FRAME_PIXELS:
                raise Image.DecompressionBombError
            logo = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError as error:
        cause = f"is over the limit of {MAX_FRAME_PIXELS / 1e6:g} megapixels"
        raise InputError(path, cause, "make the logo smaller") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(path, "is damaged, or is no picture that can be read", remedy) from error
    if logo.mode.startswith("I"):  # converting 16 bits would clip them to white
        logo = logo.convert("I").point(lambda level: level / 256)
    logo = logo.convert("RGBA")
    logo.thumbnail(LOGO_PX)
    white = Image.new("RGBA", logo.size, "white")
    file = io.BytesIO()
    Image.alpha_composite(white, logo).convert("RGB").save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()

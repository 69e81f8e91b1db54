"""Text and tables for PDF pages, in a font that is installed with the package."""

import functools
import hashlib
import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image
from reportlab import rl_config
from reportlab.lib import colors
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Frame, KeepInFrame, Paragraph, Table

REGULAR, BOLD = "DejaVuSansCondensed", "DejaVuSansCondensed-Bold"
BODY_PT = 8.5
GREY = colors.Color(0.33, 0.33, 0.33)
RULE = colors.Color(0.8, 0.8, 0.8)

_ONE_AT_A_TIME = threading.Lock()
"""ReportLab reads a font through one shared position."""


@functools.cache
def _letters() -> frozenset[int]:
    """Load the fonts, and tell which characters both have."""
    rl_config.useA85 = 0  # that encoding, in Python, takes longer than the whole page
    folder = Path(__file__).parent / "fonts"
    fonts = [TTFont(name, str(folder / f"{name}.ttf")) for name in (REGULAR, BOLD)]
    for font in fonts:
        pdfmetrics.registerFont(font)
    return frozenset.intersection(*(frozenset(font.face.charToGlyph) for font in fonts))


def load_fonts() -> None:
    with _ONE_AT_A_TIME:
        _letters()


def printable(words: str) -> str:
    """Give each character that the font lacks by its number, so that no two names print alike."""
    return "".join(
        char if ord(char) in _letters() else f"[U+{ord(char):04X}]"
        for char in " ".join(words.split())
    )


@contextmanager
def page(file: io.BytesIO, size_pt: tuple[float, float], title: str) -> Iterator[Canvas]:
    """Open a one-page PDF. The same record gives the same bytes."""
    with _ONE_AT_A_TIME:
        _letters()
        canvas = Canvas(file, size_pt, invariant=True, initialFontName=REGULAR)  # type: ignore[arg-type]
        canvas.setTitle(title)
        canvas.setAuthor("")
        canvas.setSubject("")
        canvas.setCreator("vetcasa")
        yield canvas
        canvas.save()


def text(words: str, size_pt: float = BODY_PT, *, bold: bool = False, **style: Any) -> Paragraph:
    """Make a paragraph of plain text, which is never read as markup."""
    font = BOLD if bold else REGULAR
    look = ParagraphStyle("", fontName=font, fontSize=size_pt, leading=1.22 * size_pt, **style)
    return Paragraph(escape(printable(words), quote=False), look)


def table(rows: Sequence[list[Any]], widths_pt: Sequence[float], *style: Any) -> Table:
    everywhere = (0, 0), (-1, -1)
    plain: list[Any] = [
        ("FONT", *everywhere, REGULAR, BODY_PT, 1.22 * BODY_PT),
        ("VALIGN", *everywhere, "TOP"),
        ("LEFTPADDING", *everywhere, 0),
        ("RIGHTPADDING", *everywhere, 4),
        ("TOPPADDING", *everywhere, 1),
        ("BOTTOMPADDING", *everywhere, 1),
    ]
    return Table(rows, widths_pt, style=[*plain, *style], hAlign="LEFT")


class Jpeg(Flowable):
    """A JPEG, as large as fits in a box.

    ReportLab's `Image` decodes every pixel, only to name the picture. Its canvas embeds anything
    that has `jpeg_fh` as it is, and tells two of them apart by their `str`.
    """

    def __init__(self, content: bytes, width_pt: float, height_pt: float) -> None:
        super().__init__()
        self._content = content
        width_px, height_px = Image.open(self.jpeg_fh()).size  # reads only the header
        scale = min(width_pt / width_px, height_pt / height_px)
        self.width, self.height = scale * width_px, scale * height_px

    def jpeg_fh(self) -> io.BytesIO:
        return io.BytesIO(self._content)

    def __str__(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    def draw(self) -> None:
        self.canv.drawImage(self, 0, 0, self.width, self.height)


def fit(canvas: Canvas, content: Sequence[Flowable], box_pt: Sequence[float]) -> None:
    """Draw it all inside the box (left, bottom, width, height), smaller if need be."""
    left, bottom, width, height = box_pt
    shrunk = KeepInFrame(width, height, list(content), mode="shrink")
    Frame(left, bottom, width, height, 0, 0, 0, 0).addFromList([shrunk], canvas)

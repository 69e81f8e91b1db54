"""The look that every plot shares."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure

from vetcasa.core.quantities import Quantity

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
"""Okabe and Ito's, which the colour-blind can tell apart."""


@contextmanager
def styled() -> Iterator[None]:
    """Set the style of the figures that are made within. A user's text is never read as TeX."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        matplotlib.rcdefaults()
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("font", size=8)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        yield


def png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=150, pil_kwargs={"compress_level": 1})
    return file.getvalue()


def axis_label(quantity: Quantity) -> str:
    return f"{quantity.label}, {quantity.unit}".rstrip(", ")

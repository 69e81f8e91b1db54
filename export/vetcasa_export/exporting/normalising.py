"""`imaging.normalise_locally` and `imaging.pad` of 8-bit pictures, as ONNX nodes."""

from collections.abc import Callable
from fractions import Fraction

from vetcasa.imaging import BACKGROUND, STRONG_GREY, STRONG_QUANTILE
from vetcasa_export.exporting.nodes import Nodes

PICTURE_AXES = [2, 3]
SEARCH_STEPS = (16.0, 1.0, 1 / 16, 1 / 256)
"""A tile's peak is a multiple of 1 / 256 below 256, so four hexadecimal digits give it exactly."""


def normalised(op: Nodes, images: str, tile_px: int) -> str:
    """Add the nodes, and return the grey levels as floats, padded to whole tiles."""
    pixels, inside, tile_counts = op.as_float(images), [], []
    for axis in PICTURE_AXES:  # the last pixels repeat to fill a tile
        last = op("Sub", op.side(images, axis), 1)
        tile_counts.append(op("Add", op("Div", last, tile_px), 1))
        places = op("Range", 0, op("Mul", tile_counts[-1], tile_px), 1)
        pixels = op("Gather", pixels, op("Min", places, last), axis=axis)
        inside.append(op("Less", places, op.side(images, axis)))
    rows, columns = (op("Unsqueeze", count, [0]) for count in tile_counts)
    tiles = op("Reshape", pixels, op("Concat", [0], rows, [tile_px], columns, [tile_px], axis=0))
    means, lows, highs = (
        op("Unsqueeze", op(reduction, tiles, [2, 4], keepdims=0), [1])
        for reduction in ("ReduceMean", "ReduceMin", "ReduceMax")
    )
    background, gain = (
        op("Resize", plane, "", [1.0, 1.0, float(tile_px), float(tile_px)], mode="linear")
        for plane in _backgrounds_and_gains(op, means, lows, highs)
    )
    levels = op("Add", op("Mul", op("Sub", pixels, background), gain), BACKGROUND + 0.5)
    levels = op("Clip", op("Floor", levels), 0.0, 255.0)
    is_picture = op("And", op("Unsqueeze", inside[0], [1]), inside[1])
    return op("Where", is_picture, levels, float(BACKGROUND))


def _backgrounds_and_gains(op: Nodes, means: str, lows: str, highs: str) -> tuple[str, str]:
    def median(a: str, b: str, middle: str, c: str, d: str) -> str:
        low = op("Max", op("Min", a, b), op("Min", c, d))
        high = op("Min", op("Max", a, b), op("Max", c, d))
        return op("Max", op("Min", low, high), op("Min", op("Max", low, high), middle))

    background = _filtered(op, means, 2, median)
    peaks = op("Max", op("Sub", highs, background), op("Sub", background, lows))
    peaks = _filtered(op, peaks, 1, lambda *three: op("Max", *three))
    least = op("Max", op("Div", op("ReduceMean", background, PICTURE_AXES), 16.0), 1 / 8)
    usual = op("Max", _quantile(op, peaks), least)
    nearby = _filtered(op, peaks, 1, lambda *three: op("Div", op("Sum", *three), 3.0))
    return background, op("Div", float(STRONG_GREY), op("Max", op("Mul", nearby, 0.75), usual))


def _filtered(op: Nodes, plane: str, reach: int, rule: Callable[..., str]) -> str:
    """Apply a rule to each tile's neighbours along the rows, and then down the columns."""
    for axis in reversed(PICTURE_AXES):
        count = op.side(plane, axis)
        places, last = op("Range", 0, count, 1), op("Sub", count, 1)
        shifted = (op("Add", places, shift) for shift in range(-reach, reach + 1))
        clamped = (op("Min", op("Max", each, 0), last) for each in shifted)
        plane = rule(*[op("Gather", plane, each, axis=axis) for each in clamped])
    return plane


def _quantile(op: Nodes, peaks: str) -> str:
    """Find the peak at `STRONG_QUANTILE` by counting: a large frame has too many for `TopK`."""
    share = Fraction(STRONG_QUANTILE).limit_denominator(1000)
    count = op("Mul", *(op.side(peaks, axis) for axis in PICTURE_AXES))
    rank = op("Div", op("Mul", count, share.numerator), share.denominator)
    past_rank = op("Add", op.as_float(rank), 0.5)
    found: str | float = 0.0
    for step in SEARCH_STEPS:
        tries = op("Add", found, op("Reshape", [step * n for n in range(1, 16)], [1, -1, 1, 1]))
        below = op("ReduceSum", op.as_float(op("Less", peaks, tries)), PICTURE_AXES)
        digit = op("ReduceSum", op.as_float(op("Less", below, past_rank)), [1])
        found = op("Add", found, op("Mul", digit, step))
    return str(found)

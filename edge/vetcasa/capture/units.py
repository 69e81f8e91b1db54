"""Lengths and times in the units that microscopy programs write."""

import math
import unicodedata

_UM = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_UM |= {"micron": 1.0} | {
    prefix + metre: um
    for prefix, um in (("nano", 1e-3), ("micro", 1.0), ("milli", 1e3), ("centi", 1e4))
    for metre in ("meter", "metre")
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "usec": 1e-6, "microsecond": 1e-6}
_SECONDS |= {"ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3}
_SECONDS |= {"s": 1.0, "sec": 1.0, "second": 1.0, "min": 60.0, "minute": 60.0}


def in_um(length: object, unit: object) -> float | None:
    """Convert a length to µm. None unless it is a number in a metric unit: not pixels or inches."""
    return _converted(length, unit, _UM)


def in_seconds(time: object, unit: object) -> float | None:
    """Convert a time to seconds. None unless it is a number in a unit of time."""
    return _converted(time, unit, _SECONDS)


def _converted(value: object, unit: object, factors: dict[str, float]) -> float | None:
    # There are two characters for micro, and ImageJ writes one of them as an escape.
    name = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    name = name.replace("\\u00b5", "u").replace("\\u03bc", "u").replace("\u03bc", "u")
    try:
        number = float(str(value)) * (factors.get(name) or factors[name.removesuffix("s")])
    except (KeyError, ValueError):
        return None
    return number if math.isfinite(number) else None

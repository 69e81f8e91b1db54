"""The few lines that a technician reads."""

import textwrap
from collections.abc import Mapping

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.core.results import SampleResult

WIDTH = 96
_KINEMATICS = {
    "Speeds, µm/s": {"VCL": "vcl_um_s", "VAP": "vap_um_s", "VSL": "vsl_um_s"},
    "Ratios, %": {"LIN": "lin_pct", "STR": "str_pct", "WOB": "wob_pct"},
    "Beat": {"ALH µm": "alh_um", "BCF Hz": "bcf_hz", "MAD °": "mad_deg"},
}


def summarise(result: SampleResult) -> str:
    """Plain text, with no markup."""
    count = len(result.fields)
    rows = {
        "Cells per frame": _number(result.cells_per_frame, 1),
        "Concentration": _estimate(result, CONCENTRATION, " million/mL"),
        "Total motility": _estimate(result, TOTAL_MOTILITY, "%"),
        "Progressive": _estimate(result, PROGRESSIVE_MOTILITY, "%"),
    }
    if result.who_grades_pct:
        rows["WHO grades, %"] = _series(result.who_grades_pct, 0)
    else:
        rows["Classes, %"] = _series(dict(reversed(result.speed_classes_pct.items())), 0)
    for title, names in _KINEMATICS.items():
        values = {label: result.kinematics[name] for label, name in names.items()}
        rows[title] = _series(values, 0 if title.endswith("%") else 1)

    name = " ".join(result.species["name"].split())
    lines = [f"{name}: {count} field{'s' * (count != 1)}, {result.frames:,} frames"]
    lines += [f"  {title:<17}{text}" for title, text in rows.items() if text]
    return "\n".join(lines + _warnings(result))


def _number(value: float | None, decimals: int) -> str:
    return "not given" if value is None else f"{value:,.{decimals}f}"


def _estimate(result: SampleResult, name: str, unit: str) -> str:
    if (interval := result.intervals_95[name]) is None:
        return _number(None, 1)
    value, low, high = (_number(value, 1) for value in (getattr(result, name), *interval))
    return f"{value}{unit}  (95% interval {low} to {high})"


def _series(values: Mapping[str, float | None], decimals: int) -> str:
    given = {label: value for label, value in values.items() if value is not None}
    return "   ".join(f"{label} {_number(value, decimals)}" for label, value in given.items())


def _warnings(result: SampleResult) -> list[str]:
    """A fault that several fields share is told once, in the words of the first."""
    groups: dict[tuple[object, ...], tuple[str, list[int]]] = {}
    for notice in result.warnings:
        key = (notice.code, notice.withheld, notice.message if notice.field is None else None)
        numbers = groups.setdefault(key, (notice.message, []))[1]
        if notice.field in numbers:  # one field, two faults under one code
            groups[(*key, notice.message)] = notice.message, [notice.field]
        elif notice.field is not None:
            numbers.append(notice.field)
    lines = ["Warnings"] if groups else []
    for message, numbers in groups.values():
        if numbers and len(result.fields) > 1:
            others = f" (also {', '.join(map(str, numbers[1:]))})" if numbers[1:] else ""
            message = f"Field {numbers[0]}{others}: {message}"
        lines += textwrap.wrap(message, WIDTH, initial_indent="  - ", subsequent_indent="    ")
    return lines

"""A user's own factors, such as male, extender and hours: their names and their levels."""

import re
from collections.abc import Iterable, Mapping, Sequence

from vetcasa.core.errors import InputError
from vetcasa.formats.tables import plain_heading
from vetcasa.reporting import batch_table, cells

MAX_FACTORS = 30
Level = str | float
Factors = Mapping[str, Level]

_NUMBER = re.compile(r"-?(0([.,]\d+)?|[1-9]\d{0,10}([.,](\d\d?|\d{4,}))?)")
_TIME_WORDS = re.compile(r"time|timepoint|t|h|hrs?|hours?|days?|d|mins?|minutes?|weeks?")
_TIME = re.compile(r"([a-z]*)[ _]?(\d+(?:[.,]\d+)?)[ _]?([a-z]*)")
_HOURS = {"m": 1 / 60, "h": 1.0, "d": 24.0, "w": 168.0}


def factor_name(written: str, source: object) -> str:
    """Return a factor's name as a column has it: "Time (h)" gives time_h. Raises `InputError`."""
    name = plain_heading(written).replace(" ", "_")
    is_ours = name in ("", *cells.COLUMNS, "weight", "subpopulation")
    if is_ours or not batch_table.is_factor_column(name):
        cause = f"{written!r} cannot name a factor, as it is empty or a column of the results"
        raise InputError(str(source), cause, "rename it")
    return name


def joined(sources: Iterable[tuple[object, Mapping[str, str]]]) -> dict[str, str]:
    """Join one sample's factors from several sources. Raises `InputError` if two disagree."""
    factors: dict[str, str] = {}
    for source, given in sources:
        for name, level in given.items():
            if factors.setdefault(name, level).casefold() != level.casefold():
                cause = f"has {name} as {level}, and it is {factors[name]} elsewhere"
                raise InputError(str(source), cause, "give each factor once")
    return factors


def settled(samples: Sequence[Mapping[str, str]]) -> list[dict[str, Level]]:
    """Spell each level one way, and turn a factor whose levels are all numbers into numbers."""
    spellings: dict[str, dict[str, Level]] = {}
    for factors in samples:
        for name, level in factors.items():
            spellings.setdefault(name, {}).setdefault(level.casefold(), level)
    if len(spellings) > MAX_FACTORS:
        raise InputError("factors", f"there are over {MAX_FACTORS}", "leave some out")
    for levels in spellings.values():
        if all(map(_NUMBER.fullmatch, levels)):
            for text in levels:
                number = float(text.replace(",", "."))
                levels[text] = int(number) if number.is_integer() else number
    return [{n: spellings[n][level.casefold()] for n, level in each.items()} for each in samples]


def levels_of(samples: Iterable[Factors]) -> dict[str, list[Level]]:
    """Return each factor's levels, with 2 before 10."""
    found: dict[str, set[Level]] = {}
    for factors in samples:
        for name, level in factors.items():
            found.setdefault(name, set()).add(level)
    return {name: sorted(levels, key=_natural) for name, levels in found.items()}


def time_axis(
    levels: Mapping[str, list[Level]], wanted: str | None
) -> tuple[str, str, dict[Level, float]] | None:
    """Return the factor that is time, its label, and when each level lies. Raises `InputError`."""
    named = (name for name in levels if any(map(_TIME_WORDS.fullmatch, name.split("_"))))
    for name in [factor_name(wanted, "--time")] if wanted else named:
        if name in levels and (found := _times(levels[name])):
            return name, name + found[0], found[1]
    if wanted:
        remedy = (
            f"name one whose levels are times, of {', '.join(levels) or 'which there are none'}"
        )
        raise InputError(f"--time {wanted}", "is not such a factor", remedy)
    return None


def _times(levels: list[Level]) -> tuple[str, dict[Level, float]] | None:
    """Levels such as 24, 24h or day 2. Mixed units, such as 30min and 2h, become hours."""
    read = {}
    for level in levels:
        if not (match := _TIME.fullmatch(str(level).casefold())):
            return None
        read[level] = float(match[2].replace(",", ".")), (match[3] or match[1])[:1]
    units = {unit for number, unit in read.values() if number}
    if len(units) <= 1:
        return "", {level: number for level, (number, _) in read.items()}
    if units <= _HOURS.keys():
        return ", in hours", {level: n * _HOURS.get(u, 0) for level, (n, u) in read.items()}
    return None


def _natural(level: Level) -> list[Level]:
    if not isinstance(level, str):
        return [level]
    parts = re.split(r"(\d+)", level.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]

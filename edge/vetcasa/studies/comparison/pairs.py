"""The samples that both methods read, and how the methods agree on each value."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.core.quantities import QUANTITIES, gate_of, names_in
from vetcasa.profiles import Limit
from vetcasa.results.intervals import share_interval
from vetcasa.studies.comparison import statistics
from vetcasa.studies.comparison.readings import Reading, Readings
from vetcasa.studies.comparison.statistics import Column

MIN_PAIRS = 3
MAX_PAIRS = 5000
"""Passing and Bablok's line takes every two of them."""
_OTHER_UNIT = 20
"""Methods that differ by this factor are in different units."""


@dataclass(frozen=True)
class Pair:
    ours: list[Reading]
    reference: list[Reading]

    @property
    def sample(self) -> str:
        return self.ours[0].sample


@dataclass(frozen=True)
class Paired:
    """One value's readings, for the samples in which both methods have it."""

    pairs: list[Pair]
    our_readings: list[list[float]]
    reference_readings: list[list[float]]

    @property
    def ours(self) -> Column:
        return np.array([*map(fmean, self.our_readings)])

    @property
    def reference(self) -> Column:
        return np.array([*map(fmean, self.reference_readings)])


def pair_up(ours: Readings, reference: Readings) -> tuple[list[Pair], dict[str, list[Any]]]:
    """Return the pairs, and each table's rows that found no partner."""
    left, right = ours.by_sample(), reference.by_sample()
    shared = {name for name in left if name and name in right}
    unpaired = {
        side: [
            {"sample": row.sample, "line": row.line}
            for row in table.rows
            if row.sample.casefold() not in shared
        ]
        for side, table in (("ours", ours), ("reference", reference))
    }
    return [Pair(left[name], right[name]) for name in left if name in shared], unpaired


def paired_values(pairs: Sequence[Pair]) -> dict[str, Paired]:
    """Gather each value that both methods have for some sample, in the order of the reports."""
    gates = {name for pair in pairs for row in pair.ours for name in row.values if gate_of(name)}
    found = {}
    for name in (*QUANTITIES, *sorted(gates)):
        rows = [(pair, _given(pair.ours, name), _given(pair.reference, name)) for pair in pairs]
        if rows := [row for row in rows if all(row)]:
            found[name] = Paired(*map(list, zip(*rows, strict=True)))
    return found


def check_units(source: object, name: str, paired: Paired) -> None:
    """Refuse a reference column that is in fractions, billions or single cells."""
    low, high = sorted([ours := np.median(paired.ours), theirs := np.median(paired.reference)])
    is_other = low > 0 and high > _OTHER_UNIT * low
    if is_other and (not name.endswith("_pct") or paired.reference.max() <= 1):
        cause = f"its {name} is about {theirs:g} where ours is about {ours:g}"
        raise InputError(str(source), cause, f"give it in {QUANTITIES[name].unit}")


def agreement(name: str, paired: Paired, limit: Limit | None) -> dict[str, Any]:
    """Return one value's part of comparison.json. What too few pairs cannot give is None."""
    ours, reference = paired.ours, paired.reference
    methods = {"ours": paired.our_readings, "reference": paired.reference_readings}
    spread = statistics.bland_altman(ours - reference) if len(ours) > 1 else None
    enough = len(ours) >= MIN_PAIRS
    is_replicated = any(len(each) > 1 for readings in methods.values() for each in readings)
    ratios = None
    if spread and name in names_in("count") and (ours > 0).all() and (reference > 0).all():
        logs = statistics.bland_altman(np.log(ours / reference))
        ratios = {"mean": np.exp(logs.bias), "limits": np.exp(logs.limits_of_agreement).tolist()}
    sides = (_meets(name, column, limit) for column in (ours, reference)) if limit else ()
    return {
        "unit": QUANTITIES[name].unit,
        "n": len(ours),
        "mean": {"ours": ours.mean(), "reference": reference.mean()},
        **dict.fromkeys(statistics.Differences.__annotations__),
        **(asdict(spread) if spread else {"bias": (ours - reference).mean()}),
        "single_reading_limits": statistics.single_reading_limits(spread, *methods.values())
        if spread and is_replicated
        else None,
        "ratio": ratios,
        "passing_bablok": _plain(enough and statistics.passing_bablok(reference, ours)),
        "concordance": _plain(enough and statistics.concordance(reference, ours)),
        "repeatability": {
            side: _plain(statistics.repeatability(readings)) for side, readings in methods.items()
        },
        "verdicts": _tally(zip(paired.pairs, *sides, strict=True)) if limit else None,
    }


def compare_verdicts(pairs: Sequence[Pair], limits: Mapping[str, Limit]) -> dict[str, Any] | None:
    """Count the samples that only one method passes.

    A table's own verdicts are taken if it has any. Otherwise its values are held to the limits.
    """
    sides = {"ours": [pair.ours for pair in pairs], "reference": [p.reference for p in pairs]}
    stated = {
        side: any(row.passed is not None for rows in samples for row in rows)
        for side, samples in sides.items()
    }
    for side, samples in sides.items():
        if not stated[side]:
            had = {name for rows in samples for row in rows for name in row.values}
            limits = {name: limit for name, limit in limits.items() if name in had}

    def passed(rows: list[Reading], is_stated: bool) -> bool | None:
        if is_stated:
            return min((row.passed for row in rows if row.passed is not None), default=None)
        if not limits or not all(_given(rows, name) for name in limits):
            return None
        return all(_meets(n, [fmean(_given(rows, n))], limit)[0] for n, limit in limits.items())

    columns = ([passed(rows, stated[side]) for rows in samples] for side, samples in sides.items())
    tally = _tally(zip(pairs, *columns, strict=True))
    basis = {side: "its table" if stated[side] else [*limits] for side in sides}
    return tally and tally | {"basis": basis}


def _given(rows: Iterable[Reading], name: str) -> list[float]:
    return [row.values[name] for row in rows if name in row.values]


def _meets(name: str, values: Iterable[float], limit: Limit) -> list[bool]:
    most = np.inf if limit.maximum is None else limit.maximum
    return [(limit.minimum or 0) <= QUANTITIES[name].rounded(float(v)) <= most for v in values]


def _tally(verdicts: Iterable[tuple[Any, ...]]) -> dict[str, Any] | None:
    known = [row for row in verdicts if None not in row[1:]]
    if not known:
        return None
    only_ours = [pair.sample for pair, ours, theirs in known if ours and not theirs]
    only_theirs = [pair.sample for pair, ours, theirs in known if theirs and not ours]
    differ = len(only_ours) + len(only_theirs)
    return {
        "n": len(known),
        "differ": differ,
        "differ_pct": 100 * differ / len(known),
        "interval_95": [100 * end for end in share_interval([differ], [len(known)])],
        "only_ours_passes": only_ours,
        "only_reference_passes": only_theirs,
    }


def _plain(figures: Any) -> dict[str, Any] | None:
    return asdict(figures) if figures else None

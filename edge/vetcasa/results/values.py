"""The values that a sample reports: measured, entered, or confirmed from stills."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from vetcasa.core.forms import FORMS, NORMAL, UNCLEAR, UNSORTED, form_named
from vetcasa.core.notices import TOTAL_MOTILITY
from vetcasa.core.quantities import (
    DEFECT_SHARES,
    NORMAL_FORMS,
    QUANTITIES,
    SOUND_TAILS,
    gate_of,
    names_in,
    report_order,
)
from vetcasa.core.results import SampleResult, gate_shares, quantities_of
from vetcasa.core.settings import Stored
from vetcasa.profiles import Protocol
from vetcasa.results.intervals import share_interval

Origin = Literal["measured", "entered", "proposed", "confirmed"]
_UNSOUND = (*DEFECT_SHARES, "dag_defect", "abnormal_midpiece", "abnormal_tail")
"""The tallied forms whose tail is not sound."""


class Value(Stored):
    value: float | None
    """None is withheld or unknown."""
    unit: str
    origin: Origin = "measured"
    interval_95: tuple[float, float] | None = None
    cells: float | None = None
    """How many cells it rests on, where it comes from counting them."""


def reported(
    name: str,
    value: float | None,
    origin: Origin = "measured",
    interval: tuple[float, float] | None = None,
    cells: float | None = None,
) -> Value:
    """Return a value with its unit, rounded as it is reported."""
    quantity = QUANTITIES[name]
    if value is None:
        return Value(value=None, unit=quantity.unit, origin=origin)
    return Value(
        value=quantity.rounded(value),
        unit=quantity.unit,
        origin=origin,
        interval_95=interval and (quantity.rounded(interval[0]), quantity.rounded(interval[1])),
        cells=None if cells is None else round(cells),
    )


def entered(name: str, value: float) -> Value:
    """Return a value exactly as it was typed."""
    return Value(value=value, unit=QUANTITIES[name].unit, origin="entered")


def in_order(values: Mapping[str, Value]) -> dict[str, Value]:
    """Sort values into the order of the reports."""
    return {name: values[name] for name in report_order(values)}


def measured_values(result: SampleResult) -> dict[str, Value]:
    """Return a result's quantities as reported, each with the number of cells that gave it."""
    found = quantities_of(vars(result)) | gate_shares(vars(result))
    return {
        name: reported(name, value, "measured", result.intervals_95.get(name), _cells(name, result))
        for name, value in found.items()
        if value is not None or name not in names_in("clumping")  # tracks alone do not show it
    }


def _cells(name: str, result: SampleResult) -> float:
    fields = result.fields
    if name in names_in("count", "clumping"):
        return sum((f.cells_per_frame or 0) + (f.clustered_cells_per_frame or 0) for f in fields)
    if name in result.kinematics:
        giving = [f for f in fields if f.kinematics[name] is not None]
        return sum(f.cells_graded * (f.total_motility_pct or 0) / 100 for f in giving)
    if gate := gate_of(name):
        return sum(f.cells_graded for f in fields if f.gates_pct[gate] is not None)
    if name == TOTAL_MOTILITY:
        return result.cells_graded
    return sum(f.cells_graded for f in fields if f.progressive_motility_pct is not None)


def field_form_values(result: SampleResult | None) -> dict[str, Value]:
    """Return the droplets and tail defects that the fields show. They may be only proposed."""
    if not (result and (forms := result.forms)):
        return {}
    cells = sum(forms.cells.values()) - forms.cells[UNCLEAR]
    return {
        name: reported(name, share, forms.origin, forms.intervals_95[name], cells)
        for name, share in forms.shares_pct.items()
    }


def form_values(tally: Mapping[str, int], protocol: Protocol, origin: Origin) -> dict[str, Value]:
    """Return normal forms, and the groups of defects, from whole cells counted by form."""
    counts: Counter[str] = Counter()
    for name, count in tally.items():
        counts[form_named(name)] += count
    total = counts.total()
    if not total:
        return {}
    shares = Counter({NORMAL_FORMS: sum(counts[n] for n in {NORMAL, *protocol.counted_normal})})
    if not counts[UNSORTED]:  # any of those might be a droplet, so no group is known
        for form in FORMS.values():
            if form.group:
                shares[form.group] += counts[form.name]
        sound = total - sum(counts[n] for n in _UNSOUND)
        apart = {share: counts[name] for name, share in DEFECT_SHARES.items()} | {
            SOUND_TAILS: sound
        }
        needed = {*protocol.limits}
        if protocol.dose and protocol.dose.sound_tails_only:
            needed.add(SOUND_TAILS)
        shares.update({name: count for name, count in apart.items() if name in needed})
    values = {}
    for name, count in shares.items():
        low, high = share_interval([count], [total])
        values[name] = reported(name, 100 * count / total, origin, (100 * low, 100 * high), total)
    return values

"""The motile and the progressive sperm in one straw or dose."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from vetcasa.core.notices import CONCENTRATION
from vetcasa.core.quantities import EXTENDER_ADDED, PER_DOSE, VOLUME
from vetcasa.release.doses import Numbers, cells_of, exact
from vetcasa.release.record import Record
from vetcasa.results.values import Value, reported


def per_dose_values(record: Record, ejaculates: Sequence[Numbers]) -> dict[str, Value]:
    """Return what each dose will hold, or what the one under test holds; nothing without either.

    `ejaculates` has the known values of the sample, or of each part of a pool.
    """
    if not (_made(record) if record.doses else record.details.dose_ml):
        return {}
    values = {}
    for name, share in PER_DOSE.items():
        if (count := record.values.get(CONCENTRATION)) and (moving := record.values.get(share)):
            origin = moving.origin if count.origin == "measured" else count.origin
            millions = None
            if all({CONCENTRATION, share} <= numbers.keys() for numbers in ejaculates):
                millions = _millions(record, ejaculates, share)
            values[name] = reported(name, millions, origin)
    return values


def _made(record: Record) -> int:
    return (record.doses and record.doses.count) or 0


def _millions(record: Record, ejaculates: Iterable[Numbers], share: str) -> float | None:
    if count := _made(record):
        assert record.protocol.dose is not None
        surviving = exact(record.protocol.dose.freeze_survival_pct or 100) / 100
        cells = sum(cells_of(numbers)[0] * exact(numbers[share]) for numbers in ejaculates)
        return float(cells / 100 * surviving / count)
    numbers, dose_ml = next(iter(ejaculates)), exact(record.details.dose_ml or 0)
    concentration: Fraction = exact(numbers[CONCENTRATION])
    if added_ml := numbers.get(EXTENDER_ADDED):  # it is part of the dose
        if VOLUME not in numbers:
            return None
        concentration = cells_of(numbers)[0] / (exact(numbers[VOLUME]) + exact(added_ml))
    return float(dose_ml * concentration * exact(numbers[share]) / 100)

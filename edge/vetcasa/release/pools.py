"""Passed ejaculates mixed into one pool, which names the revision of each."""

from collections.abc import Sequence

from vetcasa.core.errors import InputError, StateError
from vetcasa.core.measures import KINEMATICS
from vetcasa.core.notices import CONCENTRATION, TOTAL_MOTILITY, Code, Notice
from vetcasa.core.quantities import EXTENDER_ADDED, TOTAL_CELLS, VOLUME, names_in
from vetcasa.release.assessment import conclude, known_numbers
from vetcasa.release.doses import exact, make_doses
from vetcasa.release.record import Record
from vetcasa.release.verdicts import unusable
from vetcasa.results.capture_warnings import check_clock
from vetcasa.results.sample import Part, Sample
from vetcasa.results.values import Origin, Value, entered, in_order, reported

MAX_PARTS = 30
_LEAST_DIRECT_FIRST: tuple[Origin, ...] = ("entered", "confirmed", "measured")


def pool_ejaculates(parts: Sequence[Record], pool: Sample, labelled: Sequence[int] = ()) -> Record:
    """Make the record of a pool. `pool` has its number and details, with any extender added.

    `labelled` are the parts for which a dose label was printed.
    """
    _check(parts)
    first, added_ml = parts[0], pool.details.extender_added_ml
    details = pool.details.model_copy(
        update={
            "protocol": first.protocol.name,
            "species": first.details.species,
            "state": first.details.state,
            **dict.fromkeys(("volume_ml", "dose_ml", "chamber", "dilution", "objective")),
        }
    )
    named = tuple(
        Part(
            sample=part.sample,
            revision=part.revision,
            animal=part.details.animal,
            ejaculate=part.details.ejaculate,
        )
        for part in parts
    )
    pool = pool.changed(details=details, protocol=first.protocol, chamber=None, pooled_from=named)
    pool = pool.changed(collected_at=min(part.collected_at for part in parts))
    warnings = list(check_clock(pool.clock))
    for sample in labelled:
        message = f"A label was printed for sample {sample}, and is void now. Destroy it."
        warnings.append(Notice(Code.VOID_LABELS, message))
    record = Record(
        **pool.facts(),
        species=first.species or pool.species,
        values=_values(parts, added_ml),
        warnings=tuple(warnings),
    )
    ejaculates = {f"Sample {part.sample}": known_numbers(part) for part in parts}
    rule = first.protocol.dose
    doses = make_doses(rule, ejaculates, added_ml) if rule else None
    return conclude(record, doses, [*ejaculates.values()])


def _check(parts: Sequence[Record]) -> None:
    if not 2 <= len(parts) <= MAX_PARTS:
        raise InputError("pool", f"has {len(parts)} samples", f"choose from 2 to {MAX_PARTS}")
    for at, part in enumerate(parts):
        if (standing := part.standing) and standing.state == "pooled":
            raise StateError(f"sample {part.sample}", f"is in pool {standing.by}", "leave it out")
        if fault := _fault(part) or _mismatch(part, parts[:at]):
            raise InputError(f"sample {part.sample}", fault, "leave it out of the pool")


def _fault(part: Record) -> str | None:
    if part.pooled_from or part.details.retest_of is not None:
        return "is a pool or a retest, not an ejaculate"
    if part.verdict is None or part.verdict.outcome != "pass":
        return f"has not passed ({part.verdict.outcome if part.verdict else 'it has no limits'})"
    if not part.is_for_release:
        why = part.standing.reason if part.standing else "It is not stored."
        return f"is not for release ({why.rstrip('.')})"
    reason = unusable(part, VOLUME) or unusable(part, CONCENTRATION)
    return reason and f"cannot be weighed against the others ({reason})"


def _mismatch(part: Record, earlier: Sequence[Record]) -> str | None:
    for other in earlier:
        if other.sample == part.sample:
            return "is named twice"
        if _kind(other) != _kind(part):
            return f"differs from sample {other.sample} in species, state, limits or dose"
    return None


def _kind(part: Record) -> tuple[object, ...]:
    protocol, details = part.protocol, part.details
    return details.species or protocol.species, details.state, protocol.limits, protocol.dose


def _values(parts: Sequence[Record], added_ml: float) -> dict[str, Value]:
    """Shares are weighted by cells, and speeds by motile cells. What one part lacks is left out."""
    numbers = [known_numbers(part) for part in parts]
    cells = [each[TOTAL_CELLS] for each in numbers]
    volume_ml = float(sum(exact(each[VOLUME]) for each in numbers))
    added_ml = float(exact(added_ml) + sum(exact(each.get(EXTENDER_ADDED, 0)) for each in numbers))

    def combined(name: str, value: float) -> Value:
        sources = [part.values[name] for part in parts]
        origin = min((source.origin for source in sources), key=_LEAST_DIRECT_FIRST.index)
        counted = [source.cells for source in sources if source.cells is not None]
        return reported(name, value, origin, cells=sum(counted) if counted else None)

    values = {
        VOLUME: entered(VOLUME, volume_ml),
        TOTAL_CELLS: combined(TOTAL_CELLS, sum(cells)),
        CONCENTRATION: combined(CONCENTRATION, sum(cells) / volume_ml),
    }
    if added_ml:
        values[EXTENDER_ADDED] = entered(EXTENDER_ADDED, added_ml)
    for name in (
        set(numbers[0]).intersection(*numbers).difference(names_in("amount", "count", "dose"))
    ):
        weights = cells
        if name in KINEMATICS:
            weights = [n * each[TOTAL_MOTILITY] for n, each in zip(cells, numbers, strict=True)]
        if sum(weights):
            total = sum(each[name] * weight for each, weight in zip(numbers, weights, strict=True))
            values[name] = combined(name, total / sum(weights))
    return in_order(values)

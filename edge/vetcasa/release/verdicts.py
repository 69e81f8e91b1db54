"""A sample against its protocol's limits. What is not known never passes."""

import re
from collections.abc import Iterator, Mapping, Sequence

from vetcasa.core.forms import GROUP_PARTS
from vetcasa.core.notices import CONCENTRATION, Code
from vetcasa.core.quantities import (
    DEFECT_SHARES,
    DROPLETS,
    FORM_VALUES,
    NORMAL_FORMS,
    NORMAL_HEADS,
    PER_DOSE,
    QUANTITIES,
    SOUND_TAILS,
    TOTAL_CELLS,
    VOLUME,
    names_in,
)
from vetcasa.profiles import Limit
from vetcasa.release.doses import exact, status_words
from vetcasa.release.record import Check, Outcome, Record, Soundness, Verdict
from vetcasa.results.entered import Exam

WORST_FIRST: tuple[Outcome, ...] = ("fail", "incomplete", "hold", "pass")
UNCONFIRMED_TAILS = "unconfirmed_tails"
_BOUNDED = (NORMAL_FORMS, *GROUP_PARTS)
"""A field's tails do not give these, but can show that they miss a limit."""
_BY_SPEED = re.compile(r"^(progressive|rapid|medium|slow|gate)_|_um(_s)?$")
_SOUNDNESS: dict[Outcome, Soundness] = {
    "pass": "satisfactory",
    "hold": "deferred",
    "fail": "unsatisfactory",
    "incomplete": "incomplete",
}
_PHYSICAL: dict[str | None, tuple[Outcome, str]] = {
    "normal": ("pass", "Physical examination is normal"),
    "may_recover": ("hold", "Physical examination found a fault that may heal"),
    "unsound": ("fail", "Physical examination found him unsound"),
    None: ("incomplete", "Physical examination is not entered"),
}


def unusable(record: Record, name: str) -> str | None:
    """Return why no limit or dose can rest on this value, or None if they can."""
    label, value = QUANTITIES[name].label, record.values.get(name)
    if name in PER_DOSE:
        if reason := unusable(record, CONCENTRATION) or unusable(record, PER_DOSE[name]):
            return reason
        if value is None:
            lacking = "doses to be made" if record.doses else "the volume of the straw or dose"
            return f"{label} needs {lacking}"
        return unusable(record, VOLUME) if value.value is None else None
    if value is None:
        if name in record.proposals or any(name in assay.values for assay in record.assays):
            return f"{label} is only proposed, and needs confirming"
        if name == NORMAL_FORMS and NORMAL_HEADS in record.values:
            return f"{label} needs a tally of whole cells, as normal heads say nothing of tails"
        if name == TOTAL_CELLS:
            return unusable(record, VOLUME) or unusable(record, CONCENTRATION)
        return f"{label} is missing"
    if value.value is None:
        causes = {notice.code for notice in record.warnings if name in notice.withheld}
        if causes & {Code.IMPLAUSIBLE_DILUTION, Code.IMPLAUSIBLE_VOLUME}:
            return f"{label} is implausible, and needs confirming"
        words = ", ".join(sorted(map(_in_words, causes)))
        return f"{label} is withheld" + (f" ({words})" if words else "")
    protocol = record.protocol
    is_form = name in names_in("morphology", "tails")
    needed = protocol.min_tally_cells if is_form else protocol.min_cells
    if value.cells is not None and value.cells < needed:
        cells = round(value.cells)
        return f"{label} rests on {cells} cell{'s' * (cells != 1)}, and needs {needed}"
    return None


def holding_warnings(record: Record) -> list[Check]:
    """Return a hold for each warning that the protocol does not let pass."""
    raised = {notice.code for notice in record.warnings}
    return [
        Check(
            name=code.value,
            outcome="hold",
            reason=f"The protocol holds a sample with the warning '{_in_words(code)}'",
        )
        for code in record.protocol.hold_on
        if code in raised
    ]


def _in_words(code: Code) -> str:
    return code.value.replace("_", " ")


def reach_verdict(record: Record) -> Verdict | None:
    """Check the values, warnings and doses against the protocol. None if it has no limits."""
    protocol = record.protocol
    if not protocol.limits:
        return None
    of_parts = (VOLUME, TOTAL_CELLS) if record.pooled_from else ()  # a pool is rightly larger
    limits = {
        name: limit
        for name, limit in protocol.limits.items()
        if name not in of_parts and (name in record.values or not limit.if_measured)
    }
    checks = [_limit_check(record, name, limit) for name, limit in limits.items()]
    checks += _tail_checks(record)
    if protocol.kind == "soundness":
        checks = _soundness_checks(record, checks)
    checks += _other_checks(record)
    outcomes: list[Outcome] = ["pass", *(check.outcome for check in checks)]
    worst = min(outcomes, key=WORST_FIRST.index)
    outcome = _SOUNDNESS[worst] if protocol.kind == "soundness" else worst
    return Verdict(outcome=outcome, checks=tuple(checks))


def _limit_check(record: Record, name: str, limit: Limit) -> Check:
    if reason := unusable(record, name):
        return Check(name=name, outcome="incomplete", reason=reason)
    value = record.values[name].value
    assert value is not None
    return _compared(name, value, limit)


def _tail_checks(record: Record) -> Iterator[Check]:
    """What the fields' tails say against limits that have no value of their own."""
    forms, protocol = record.result and record.result.forms, record.protocol
    if not forms:
        return
    if forms.reason:
        # Neither "cannot tell" nor one more, blurred field may lift a hold or undo a failure.
        waiting = (protocol.limits.keys() - record.values.keys()) & {*_BOUNDED, *FORM_VALUES}
        if forms.answers and waiting and DROPLETS not in record.values:
            reason = f"{forms.reason} A tally by form can take their place"
            yield Check(name=UNCONFIRMED_TAILS, outcome="hold", reason=reason)
        return
    tolerated = [share for form, share in DEFECT_SHARES.items() if form in protocol.counted_normal]

    def missed(name: str, limit: Limit, shares_pct: Mapping[str, float | None]) -> Iterator[Check]:
        parts, words = [name], ""
        if name == NORMAL_FORMS:  # they cannot be more than this
            parts, words = [SOUND_TAILS, *tolerated], ", by tails alone"
            limit = limit.model_copy(update={"maximum": None})
        elif name in GROUP_PARTS:  # nor these less
            parts, words = [DEFECT_SHARES[form] for form in GROUP_PARTS[name]], ", by tails alone"
            limit = limit.model_copy(update={"minimum": None})
        share = QUANTITIES[name].rounded(sum(shares_pct[part] or 0 for part in parts))
        if (check := _compared(name, share, limit)).outcome != "pass":
            yield Check(name=name, outcome=check.outcome, reason=check.reason + words)

    for name, limit in protocol.limits.items():
        if name in record.values:
            continue
        if (SOUND_TAILS if name in _BOUNDED else name) in record.proposals:
            # A few answers must not lift the hold before there are enough of them.
            either = forms.shares_pct, forms.uncorrected_pct
            for check in [each for shares in either for each in missed(name, limit, shares)][:1]:
                reason = f"Proposed: {check.reason}. Confirm it under Tails"
                yield Check(name=UNCONFIRMED_TAILS, outcome="hold", reason=reason)
        elif name in _BOUNDED and limit.if_measured and SOUND_TAILS in record.values:
            for check in missed(name, limit, forms.shares_pct):
                if too_few := unusable(record, SOUND_TAILS):
                    yield Check(
                        name=name, outcome="incomplete", reason=f"{check.reason}. {too_few}"
                    )
                else:
                    yield check


def _compared(name: str, value: float, limit: Limit) -> Check:
    quantity = QUANTITIES[name]
    said = f"{quantity.label} {quantity.text(value)}"
    bounds = []
    for bound, sign, missed, met in (
        (limit.minimum, 1, "below the minimum of", "at least"),
        (limit.maximum, -1, "above the maximum of", "at most"),
    ):
        if bound is None:
            continue
        if (miss := sign * (exact(bound) - exact(value))) > 0:
            outcome: Outcome = "hold" if miss <= exact(limit.hold_margin) else "fail"
            reason = f"{said} is {missed} {quantity.text(bound)}"
            return Check(name=name, outcome=outcome, reason=reason)
        bounds.append(f"{met} {quantity.text(bound)}")
    return Check(name=name, outcome="pass", reason=f"{said} is {' and '.join(bounds)}")


def _other_checks(record: Record) -> Iterator[Check]:
    if (doses := record.doses) and doses.status == "incomplete":
        reason = f"No doses: {'; '.join(doses.missing)}"
        yield Check(name="doses", outcome="incomplete", reason=reason)
    elif doses and doses.status != "made":
        yield Check(name="doses", outcome="hold", reason=f"{status_words(doses.status)} for a dose")
    yield from holding_warnings(record)
    if _rests_on_a_wrong_scale(record) and Code.WRONG_SCALE not in record.protocol.hold_on:
        reason = "The scale looks wrong, and a limit depends on speeds"
        yield Check(name=Code.WRONG_SCALE.value, outcome="hold", reason=reason)


def _rests_on_a_wrong_scale(record: Record) -> bool:
    """Return whether a scale too far off for a concentration could decide a limit on speed."""
    is_off = any(
        notice.code == Code.WRONG_SCALE and CONCENTRATION in notice.withheld
        for notice in record.warnings
    )
    return is_off and any(_BY_SPEED.search(name) for name in record.protocol.limits)


def _soundness_checks(record: Record, semen: Sequence[Check]) -> list[Check]:
    exam = record.entries.exam or Exam()
    checks = [_scrotal_check(record, exam), *semen]
    if exam.age_months and exam.age_months <= record.protocol.immature_months:
        checks = [
            Check(name=check.name, outcome="hold", reason=f"{check.reason}, but he is immature")
            if check.outcome == "fail"
            else check
            for check in checks
        ]
    outcome, reason = _PHYSICAL[exam.physical]
    return [Check(name="physical", outcome=outcome, reason=reason), *checks]


def _scrotal_check(record: Record, exam: Exam) -> Check:
    age, size = exam.age_months, exam.scrotal_cm
    if age is None or size is None:
        reason = "Scrotal circumference and age are both needed"
        return Check(name="scrotal_cm", outcome="incomplete", reason=reason)
    rows = record.protocol.scrotal_minima
    least = next(row.cm for row in rows if age <= (row.up_to_months or age))
    relation = "at least" if size >= least else "below"
    reason = f"Scrotal circumference {size:g} cm is {relation} the {least:g} cm for {age:g} months"
    return Check(name="scrotal_cm", outcome="pass" if size >= least else "fail", reason=reason)

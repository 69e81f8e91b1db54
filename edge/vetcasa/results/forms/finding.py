"""A sample's droplets and tail defects, and whether they may be reported yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vetcasa.core.forms import FIELD_FORMS, GROUP_PARTS, PLUMP_HEAD_UM
from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, Code, Notice
from vetcasa.core.quantities import (
    DEFECT_SHARES,
    FORM_VALUES,
    MOTILE_SOUND,
    NORMAL_FORMS,
    PROGRESSIVE_SOUND,
)
from vetcasa.core.results import FormShares, Values
from vetcasa.profiles import Protocol
from vetcasa.results.fields.estimates import rounded
from vetcasa.results.fields.marks import with_marks
from vetcasa.results.forms.confirming import FIRST_ANSWERS, MOST_ANSWERS, PAGE, straddled
from vetcasa.results.forms.counting import JudgedField, count_forms
from vetcasa.results.forms.shares import (
    KNOWN,
    MOTILE,
    PROGRESSIVE,
    STATIC,
    Floats,
    corrected_intervals,
    estimate_shares,
)
from vetcasa.results.intervals import share_interval
from vetcasa.results.sample import Sample

LEAST_CELLS = 20
LEAST_JUDGED_SHARE = 0.6
LEAST_JUDGED_SHARE_OF_GROUP = 0.4
SMALL_GROUP = 0.1
"""So few swimmers, or dead cells, may go unjudged without moving the shares much."""


def judged_fields(sample: Sample, numbers: Sequence[int]) -> list[JudgedField]:
    """Count those of these fields whose cells were given forms."""
    entries = [sample.field(n) for n in numbers if len(sample.measured[n].judged_tracks)]
    return [
        count_forms(e.number, with_marks(sample.measured[e.number], e.marks), e.form_answers)
        for e in entries
    ]


def find_forms(sample: Sample, numbers: Sequence[int], motility: Values) -> FormShares | None:
    """Work out the shares from the fields that count. None if no model looked at them."""
    looked = [seen for n in numbers if (seen := sample.measured[n].observation).forms_model]
    if not looked:
        return None
    found = form_shares(judged_fields(sample, numbers), sample.protocol, motility)
    if sample.species.head_length_um <= PLUMP_HEAD_UM:
        unknown = {DEFECT_SHARES["detached_head"]: None}
        found = replace(
            found,
            shares_pct=found.shares_pct | unknown,
            intervals_95=found.intervals_95 | unknown,
            uncorrected_pct=found.uncorrected_pct | unknown,
        )
    is_trusted = all(seen.forms_validated for seen in looked) and not found.answers
    if is_trusted:
        found = replace(found, origin="measured", answers_wanted=0)
    return replace(found, model_sha256=looked[0].forms_model)


def check_forms(forms: FormShares | None) -> list[Notice]:
    """Say why shares that would have been reported are withheld. A proposal needs no warning."""
    if forms and forms.reason and forms.origin != "proposed":
        return [Notice(Code.UNCLEAR_TAILS, forms.reason, FORM_VALUES)]
    return []


def form_shares(fields: Sequence[JudgedField], protocol: Protocol, motility: Values) -> FormShares:
    """Propose the shares, and correct them by the answers. Enough answers confirm them."""
    cells = sum((field.cells for field in fields), np.zeros((3, len(FIELD_FORMS))))
    counts = sum((field.answer_counts() for field in fields), np.zeros((len(FIELD_FORMS),) * 2))
    by_form = dict(zip(FIELD_FORMS, map(rounded, cells.sum(axis=0)), strict=True))
    answers, asked = counts[:, :KNOWN], int(counts.sum())
    if reason := _why_withheld(cells, counts):
        nothing = dict.fromkeys(FORM_VALUES)
        return FormShares("proposed", nothing, nothing, nothing, by_form, asked, 0, reason)

    tolerated = protocol.counted_normal
    proposed = estimate_shares(cells, 0 * answers, tolerated)
    shares = estimate_shares(cells, answers, tolerated)
    if asked:
        intervals = corrected_intervals(cells, answers, tolerated)
    else:
        judged = float(cells[:, :KNOWN].sum())
        intervals = {name: share_interval([n * judged], [judged]) for name, n in shares.items()}
    factors = _percent_factors(cells, motility)
    intervals = {
        name: (rounded(factors[name] * low), rounded(min(factors[name] * high, 100)))
        for name, (low, high) in intervals.items()
        if name in factors
    }

    def percent(of: dict[str, float]) -> dict[str, float | None]:
        return {n: rounded(factors[n] * of[n]) if n in factors else None for n in FORM_VALUES}

    wanted = FIRST_ANSWERS - int(answers.sum())
    if wanted <= 0 and straddled(intervals, protocol.limits):
        wanted = PAGE - asked % PAGE
    wanted = min(max(wanted, 0), MOST_ANSWERS - asked, sum(len(f.tracks) for f in fields) - asked)
    # Last, since no answer about a tail would narrow this part.
    intervals |= _widened_by_motility(intervals, percent(shares), motility)
    return FormShares(
        origin="proposed" if wanted > 0 else "confirmed",
        shares_pct=percent(shares),
        intervals_95={name: intervals.get(name) for name in FORM_VALUES},
        uncorrected_pct=percent(proposed),
        cells=by_form,
        answers=asked,
        answers_wanted=max(wanted, 0),
    )


def _widened_by_motility(
    intervals: Mapping[str, tuple[float, float]],
    shares_pct: Mapping[str, float | None],
    motility: Values,
) -> dict[str, tuple[float, float]]:
    """Return the sound swimmers' intervals, as wide as their part of the motility's or wider."""
    widened = {}
    for name, moving in ((MOTILE_SOUND, TOTAL_MOTILITY), (PROGRESSIVE_SOUND, PROGRESSIVE_MOTILITY)):
        part, whole = shares_pct[name], getattr(motility, moving)
        if part and whole and (between_fields := motility.intervals_95.get(moving)):
            bounds = [*intervals[name], *(rounded(end * part / whole) for end in between_fields)]
            widened[name] = min(bounds), max(bounds)
    return widened


def _why_withheld(cells: Floats, answers: Floats) -> str | None:
    if cells[:, :KNOWN].sum() < LEAST_CELLS:
        return f"Fewer than {LEAST_CELLS} tails could be judged."
    advice = "Focus on the tails, or dilute the sample further."
    if answers[:, KNOWN].sum() > max(answers.sum(), FIRST_ANSWERS) / 2:
        return f"The operator could not tell most of the cells that were shown. {advice}"
    if cells[:, :KNOWN].sum() < LEAST_JUDGED_SHARE * cells.sum():
        return f"Too many tails are unclear for the rest to speak for them. {advice}"
    for name, group in (("static", cells[STATIC]), ("motile", cells[MOTILE:].sum(axis=0))):
        is_unseen = group[:KNOWN].sum() < LEAST_JUDGED_SHARE_OF_GROUP * group.sum()
        if is_unseen and group.sum() > SMALL_GROUP * cells.sum():
            return f"Most tails of {name} cells are unclear, and the rest may differ. {advice}"
    return None


def _percent_factors(cells: Floats, motility: Values) -> dict[str, float]:
    """What turns each share into a percentage. One that rests on withheld motility is left out.

    The sound swimmers are scaled to the motility that is reported, so they never exceed it.
    """
    factors = dict.fromkeys((*FORM_VALUES, NORMAL_FORMS, *GROUP_PARTS), 100.0)
    for name, percent, moving in (
        (MOTILE_SOUND, motility.total_motility_pct, cells[MOTILE:].sum()),
        (PROGRESSIVE_SOUND, motility.progressive_motility_pct, cells[PROGRESSIVE].sum()),
    ):
        if percent is None:
            del factors[name]
        elif moving:
            factors[name] = percent * cells.sum() / moving
    return factors

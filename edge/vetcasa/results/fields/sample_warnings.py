"""Warnings that concern the sample as a whole."""

from collections.abc import Iterator, Sequence

from vetcasa.core.measures import MeasuredField
from vetcasa.core.notices import CONCENTRATION, Code, Notice, withheld_by
from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.results import Values
from vetcasa.profiles import Chamber, Dilution
from vetcasa.results.fields.estimates import density_tally, motile_tally
from vetcasa.results.intervals import dispersion

ENOUGH_CELLS = 200
DISAGREEMENT_Z = 2.576
"""One well-mixed sample in 200 goes past it."""


def check_settings(
    fields: Sequence[MeasuredField], chamber: Chamber | None, dilution: Dilution | None
) -> Iterator[Notice]:
    """Warn of each missing setting that a concentration needs."""
    needs = {
        Code.NO_CHAMBER: (chamber is None, "the chamber to be named"),
        Code.NO_DILUTION: (dilution is None, "the dilution, such as 1+9, or 1+0 for neat"),
        Code.NO_FIELD_SIZE: (
            any(field.observation.size_px is None for field in fields),
            "the size of the field, which tracks alone do not tell",
        ),
    }
    for code, (missing, what) in needs.items():
        if missing:
            yield Notice(code, f"Concentration needs {what}.", (CONCENTRATION,))


def check_values(fields: Sequence[MeasuredField], values: Values) -> Iterator[Notice]:
    if 0 < values.cells_graded < ENOUGH_CELLS:
        yield Notice(
            Code.FEW_CELLS,
            f"Motility rests on {values.cells_graded:.0f} cells. "
            f"Add fields until there are {ENOUGH_CELLS} or more.",
        )

    tallies = {"motility": motile_tally(fields), "count": density_tally(fields)}
    for name, tally in tallies.items():
        if tally and sum(tally[1]) and _disagree(*dispersion(*tally, is_share=name == "motility")):
            yield Notice(
                Code.FIELDS_DISAGREE,
                f"The fields differ in {name} by more than chance. Mix the sample and reload.",
            )

    # A value that some field was free to give, and is missing all the same, needs its reason.
    absent = tuple(
        name
        for name, value in values.kinematics.items()
        if value is None and not all(name in withheld_by(field.notices) for field in fields)
    )
    if absent and values.total_motility_pct == 0:
        yield Notice(Code.NO_MOTILE_CELLS, "No cell is motile, so there are no speeds.", absent)
    elif absent:
        labels = ", ".join(QUANTITIES[name].label for name in absent)
        yield Notice(
            Code.NOT_MEASURABLE,
            f"No motile cell was seen long enough, or beat clearly enough, for {labels}."
            " Record for longer, at a higher frame rate or magnification.",
            absent,
        )


def _disagree(ratio: float, fields: int) -> bool:
    """A chi-squared test, by Wilson and Hilferty's cube root."""
    if fields < 2:
        return False
    variance = 2 / (9 * (fields - 1))
    return bool(ratio ** (1 / 3) > 1 - variance + DISAGREEMENT_Z * variance**0.5)

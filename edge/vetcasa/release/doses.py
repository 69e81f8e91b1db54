"""How many doses, and how much extender. In fractions, since floats lose the last dose."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.core.quantities import (
    EXTENDED_CONCENTRATION,
    EXTENDER_ADDED,
    MOTILE_SOUND,
    NORMAL_FORMS,
    PROGRESSIVE_SOUND,
    SOUND_TAILS,
    VOLUME,
)
from vetcasa.profiles import DoseRule
from vetcasa.release.record import Doses, DoseStatus

_WORDS = {
    TOTAL_MOTILITY: "motile",
    PROGRESSIVE_MOTILITY: "progressive",
    NORMAL_FORMS: "normal",
    SOUND_TAILS: "with a sound tail",
    MOTILE_SOUND: "motile with a sound tail",
    PROGRESSIVE_SOUND: "progressive with a sound tail",
}

Numbers = Mapping[str, float]
"""An ejaculate's values, by name."""


def exact(number: float) -> Fraction:
    """Return the decimal that is printed, not the binary number nearest to it."""
    return Fraction(str(number))


def dose_inputs(rule: DoseRule) -> list[str]:
    """Return the names of the values that the rule needs."""
    return [VOLUME, CONCENTRATION, *_fractions(rule)]


def no_doses(
    status: DoseStatus, why: str, steps: Sequence[str] = (), missing: Sequence[str] = ()
) -> Doses:
    """Return the answer for a sample that makes no doses."""
    return Doses(
        count=None,
        extender_ml=None,
        steps=tuple(steps),
        problem=f"{status_words(status)}: {why}",
        status=status,
        missing=tuple(missing),
    )


def status_words(status: DoseStatus) -> str:
    return status.replace("_", " ").capitalize()


def make_doses(rule: DoseRule, ejaculates: Mapping[str, Numbers], added_ml: float = 0) -> Doses:
    """Work out the doses of an ejaculate, or of several by title. `added_ml` went into the pool."""
    steps: list[str] = []
    usable = Fraction(0)
    for title, numbers in ejaculates.items():
        cells, working = _usable_cells(rule, numbers)
        usable += cells
        steps.append(f"{title}: {working} = {_short(cells)} million")
    if len(ejaculates) > 1:
        steps.append(f"Together: {_short(usable)} million")

    target, dose_ml = exact(rule.cells_millions), exact(rule.volume_ml)
    count = math.floor(usable / target)
    quotient = _short(usable / target)
    down = f", rounded down to {count:,}" if "." in quotient else ""
    steps.append(
        f"Doses: {_short(usable)} million ÷ {_plain(target)} million a dose = {quotient}{down}"
    )
    if count == 0:
        why = f"{_short(usable)} million, and one dose needs {_plain(target)}."
        return no_doses("too_few_cells", why, steps)

    semen_ml = sum((exact(numbers[VOLUME]) for numbers in ejaculates.values()), Fraction(0))
    added = exact(added_ml) + sum(exact(n.get(EXTENDER_ADDED, 0)) for n in ejaculates.values())
    extender_ml = count * dose_ml - semen_ml - added
    already = f" − {_plain(added)} mL already added" if added else ""
    steps.append(
        f"Extender: {count:,} × {_plain(dose_ml)} mL − {_plain(semen_ml)} mL of semen{already}"
        f" = {_plain(extender_ml)} mL"
    )
    if extender_ml < 0:
        why = (
            f"the cells fill {_plain(count * dose_ml)} mL of doses, and there are "
            f"{_plain(semen_ml + added)} mL already. Concentrate the semen, or use larger doses."
        )
        return no_doses("too_dilute", why, steps)
    if extender_ml + added < (ratio := exact(rule.min_extender_ratio or 0)) * semen_ml:
        why = (
            f"the doses leave room for {_plain(extender_ml + added)} mL of extender, and "
            f"{_plain(semen_ml)} mL of semen needs {_plain(ratio * semen_ml)} mL "
            f"(1+{_plain(ratio)}). Concentrate the semen, or use larger doses."
        )
        return no_doses("too_dilute", why, steps)
    return Doses(count=count, extender_ml=float(extender_ml), steps=tuple(steps))


def _fractions(rule: DoseRule) -> list[str]:
    moving = {"all": [], "motile": [TOTAL_MOTILITY], "progressive": [PROGRESSIVE_MOTILITY]}
    if rule.sound_tails_only:
        moving = {
            "all": [SOUND_TAILS],
            "motile": [MOTILE_SOUND],
            "progressive": [PROGRESSIVE_SOUND],
        }
    return moving[rule.counts] + [NORMAL_FORMS] * rule.normal_only


def cells_of(numbers: Numbers) -> tuple[Fraction, list[str]]:
    """Return an ejaculate's millions of cells, and the terms whose product that is."""
    volume = exact(numbers[VOLUME])
    terms = [f"{_plain(volume)} mL"]
    if EXTENDED_CONCENTRATION in numbers:
        concentration, added = (exact(numbers[n]) for n in (EXTENDED_CONCENTRATION, EXTENDER_ADDED))
        terms = [f"({_plain(volume)} + {_plain(added)}) mL"]
        volume += added
    else:
        concentration = exact(numbers[CONCENTRATION])
    return volume * concentration, [*terms, f"{_plain(concentration)} million/mL"]


def _usable_cells(rule: DoseRule, numbers: Numbers) -> tuple[Fraction, str]:
    cells, terms = cells_of(numbers)
    shares = {_WORDS[name]: numbers[name] for name in _fractions(rule)}
    if rule.freeze_survival_pct is not None:
        shares["surviving"] = rule.freeze_survival_pct
    for word, percent in shares.items():
        cells *= exact(percent) / 100
        terms.append(f"{_plain(exact(percent))}% {word}")
    return cells, " × ".join(terms)


def _short(number: Fraction) -> str:
    """Four digits, or all of the whole part: the values that it comes from have no more."""
    return _plain(number, max(4 - len(str(math.floor(number))), 0))


def _plain(number: Fraction, decimals: int = 4) -> str:
    """Cut, never rounded up: 23.999 doses must not read as 24."""
    whole, rest = divmod(math.floor(abs(number) * 10**decimals), 10**decimals)
    return f"{'−' * (number < 0)}{whole:,}.{rest:0{decimals}}".rstrip("0").rstrip(".")

"""The set-up's keys in the words that its screens use."""

import re
from collections.abc import Iterable

from vetcasa.core.forms import FORMS
from vetcasa.core.notices import Code
from vetcasa.core.quantities import QUANTITIES

_LABELS = {
    **{code.value: code.value.replace("_", " ").capitalize() for code in Code},
    **{name: form.label for name, form in FORMS.items()},
    **{name: quantity.label for name, quantity in QUANTITIES.items()},
    "cells_millions": "Million cells",
    "cm": "Circumference in cm",
    "counted_normal": "Count as normal",
    "counts": "Cells that count",
    "depth_um": "Depth",
    "diameter_um": "Diameter",
    "ejaculate_m_per_ml": "Usual million/mL",
    "ejaculate_ml": "Usual volume",
    "field_s": "Seconds a field",
    "fps": "Frames a second",
    "freeze_survival_pct": "Survive freezing",
    "head_length_um": "Head length",
    "head_width_um": "Head width",
    "hold_margin": "Hold within",
    "hold_on": "Hold on",
    "if_measured": "Only if measured",
    "immature_months": "Deferred when younger than",
    "maximum": "At most",
    "min_cells": "Fewest cells for a verdict",
    "min_extender_ratio": "Least parts of extender",
    "min_tally_cells": "Fewest in a tally",
    "minimum": "At least",
    "normal_only": "Normal forms only",
    "plausible_m_per_ml": "Usual million/mL",
    "scrotal_minima": "Scrotal circumference",
    "sound_tails_only": "Sound tails only",
    "tail_length_um": "Tail length",
    "tolerance_pct": "Tolerance",
    "um_per_px": "µm per pixel",
    "who_grades": "WHO grades",
}


def label_of(path: Iterable[str | int]) -> str:
    """Name a setting by its keys: ("limits", "bcf_hz") gives "Limits, BCF"."""
    return ", ".join(
        f"row {key + 1}"
        if isinstance(key, int)
        else _LABELS.get(key, key.replace("_", " ").capitalize())
        for key in path
    )


def in_labels(message: str) -> str:
    """Replace the keys in a message that was worded for a TOML file."""
    return re.sub(r"\b[a-z]+(_[a-z0-9]+)+\b", lambda key: label_of([key[0]]), message)

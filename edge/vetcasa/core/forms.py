"""The forms that a cell can be tallied under, and the key for each. A cell is tallied once."""

from dataclasses import dataclass

NORMAL = "normal"
UNSORTED = "abnormal"
"""For a tally that does not say which defect."""


@dataclass(frozen=True, slots=True)
class CellForm:
    name: str
    label: str
    key: str
    group: str | None = None
    """The reported value that it counts towards."""


_HEAD, _MIDPIECE, _TAIL = "head_defects_pct", "midpiece_defects_pct", "tail_defects_pct"
FORMS = {
    form.name: form
    for form in (
        CellForm(NORMAL, "Normal", "0"),
        CellForm("proximal_droplet", "Proximal droplet", "1", "droplets_pct"),
        CellForm("distal_droplet", "Distal droplet", "2", "droplets_pct"),
        CellForm("midpiece_reflex", "Distal midpiece reflex", "3", _MIDPIECE),
        CellForm("bent_tail", "Bent tail", "4", _TAIL),
        CellForm("coiled_tail", "Coiled tail", "5", _TAIL),
        CellForm("detached_head", "Detached head", "6", _HEAD),
        CellForm("pyriform_head", "Pyriform head", "7", _HEAD),
        CellForm("vacuoles", "Vacuoles", "8", _HEAD),
        CellForm("knobbed_acrosome", "Knobbed acrosome", "9", _HEAD),
        CellForm("abnormal_head", "Other head defect", "h", _HEAD),
        CellForm("dag_defect", "Dag defect", "d", _MIDPIECE),
        CellForm("abnormal_midpiece", "Other midpiece defect", "m", _MIDPIECE),
        CellForm("abaxial_tail", "Abaxial tail", "b", _TAIL),
        CellForm("abnormal_tail", "Other tail defect", "t", _TAIL),
        CellForm(UNSORTED, "Abnormal, not sorted", "x"),
    )
}

DEFECTS = (
    "proximal_droplet",
    "distal_droplet",
    "midpiece_reflex",
    "bent_tail",
    "coiled_tail",
    "detached_head",
)
"""Those that show in a motility field. None of them is about the head's shape."""
GROUP_PARTS = {
    group: tuple(name for name in DEFECTS if FORMS[name].group == group)
    for group in (_HEAD, _MIDPIECE, _TAIL)
}
"""The groups of a tally of which a field shows only these forms, and so the least they can be."""
UNCLEAR = "unclear"
FIELD_FORMS = (NORMAL, *DEFECTS, UNCLEAR)
"""What a cell of a motility field can be called. Arrays hold a form as its place in this."""
LEAST_HEAD_UM = 5
"""A man's cells are smaller. Their short midpiece and residual cytoplasm were never taught."""
COARSEST_UM_PER_PX = 1.3
PLUMP_HEAD_UM = 6
"""A head this short, once it has lost its tail, cannot be told from debris."""


def form_named(text: str) -> str:
    """Return the name of a form, from its name or label in any case."""
    typed = " ".join(text.casefold().replace("_", " ").replace("-", " ").split())
    for form in FORMS.values():
        if typed in (form.name.replace("_", " "), form.label.casefold()):
            return form.name
    raise ValueError(f"{text!r} is not one of {', '.join(FORMS)}")

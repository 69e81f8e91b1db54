"""Every value that a sample reports, in the order of the reports: its name, label and unit."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

VOLUME = "volume_ml"
EXTENDER_ADDED = "extender_added_ml"
EXTENDED_CONCENTRATION = "extended_concentration_m_per_ml"
MEASURED_CONCENTRATION = "measured_concentration_m_per_ml"
"""A column of the bench's table: the analyzer's own count, also where another was entered."""
TOTAL_CELLS = "total_cells_millions"
PER_DOSE = {
    "motile_per_dose_millions": "total_motility_pct",
    "progressive_per_dose_millions": "progressive_motility_pct",
}
"""Each with the share that it counts."""
VIABLE = "viable_pct"
NORMAL_FORMS = "normal_forms_pct"
NORMAL_HEADS = "normal_heads_pct"
DROPLETS = "droplets_pct"
DEFECT_SHARES = {
    "proximal_droplet": "proximal_droplets_pct",
    "distal_droplet": "distal_droplets_pct",
    "midpiece_reflex": "midpiece_reflexes_pct",
    "bent_tail": "bent_tails_pct",
    "coiled_tail": "coiled_tails_pct",
    "detached_head": "detached_heads_pct",
}
SOUND_TAILS = "sound_tails_pct"
"""Cells with none of those defects. Their heads may be of any shape."""
MOTILE_SOUND, PROGRESSIVE_SOUND = "motile_sound_tails_pct", "progressive_sound_tails_pct"
SOUND_SWIMMERS = (MOTILE_SOUND, PROGRESSIVE_SOUND)
FORM_VALUES = (DROPLETS, *DEFECT_SHARES.values(), SOUND_TAILS, *SOUND_SWIMMERS)
"""What the forms of the cells in a sample's fields give."""

Group = Literal[
    "amount",
    "count",
    "motility",
    "dose",
    "class",
    "speed",
    "ratio",
    "beat",
    "clumping",
    "morphology",
    "tails",
]


@dataclass(frozen=True, slots=True)
class Quantity:
    name: str
    code: str
    """Short and ASCII, for laboratory systems."""
    label: str
    unit: str
    decimals: int = 1

    @property
    def ascii_unit(self) -> str:
        return self.unit.replace("µ", "u").replace("²", "2").replace("°", "deg")

    def rounded(self, value: float) -> float:
        """Round as reported. Limits and doses use this, so that they can be checked by hand."""
        return float(Decimal(str(value)).quantize(Decimal(10) ** -self.decimals, ROUND_HALF_UP))

    def number(self, value: float) -> str:
        """Format the number with its usual decimals, or more if more were entered."""
        whole, _, decimals = f"{value:.6f}".rstrip("0").partition(".")
        return f"{whole}.{decimals.ljust(self.decimals, '0')}".rstrip(".")

    def text(self, value: float) -> str:
        gap = "" if self.unit in ("%", "°", "") else " "
        return f"{self.number(value)}{gap}{self.unit}"


_TABLE: dict[Group, tuple[Quantity, ...]] = {
    "amount": (
        Quantity(VOLUME, "VOL", "Volume", "mL"),
        Quantity(EXTENDER_ADDED, "EXT", "Extender already added", "mL"),
    ),
    "count": (
        Quantity("concentration_m_per_ml", "CONC", "Concentration", "million/mL"),
        Quantity(EXTENDED_CONCENTRATION, "CONCX", "Concentration as extended", "million/mL"),
        Quantity(TOTAL_CELLS, "TOTAL", "Total cells", "million", 0),
    ),
    "motility": (
        Quantity("total_motility_pct", "MOT", "Total motility", "%"),
        Quantity("progressive_motility_pct", "PROG", "Progressive motility", "%"),
    ),
    "dose": (
        Quantity("motile_per_dose_millions", "MOTD", "Motile per dose", "million"),
        Quantity("progressive_per_dose_millions", "PROGD", "Progressive per dose", "million"),
    ),
    "class": (
        Quantity("rapid_pct", "RAPID", "Rapid", "%"),
        Quantity("medium_pct", "MEDIUM", "Medium", "%"),
        Quantity("slow_pct", "SLOW", "Slow", "%"),
        Quantity("static_pct", "STATIC", "Static", "%"),
    ),
    "speed": (
        Quantity("vcl_um_s", "VCL", "VCL", "µm/s"),
        Quantity("vap_um_s", "VAP", "VAP", "µm/s"),
        Quantity("vsl_um_s", "VSL", "VSL", "µm/s"),
    ),
    "ratio": (
        Quantity("lin_pct", "LIN", "LIN", "%", 0),
        Quantity("str_pct", "STR", "STR", "%", 0),
        Quantity("wob_pct", "WOB", "WOB", "%", 0),
    ),
    "beat": (
        Quantity("alh_um", "ALH", "ALH", "µm"),
        Quantity("bcf_hz", "BCF", "BCF", "Hz"),
        Quantity("mad_deg", "MAD", "MAD", "°", 0),
    ),
    "clumping": (Quantity("agglutination_pct", "AGGL", "Agglutinated", "%"),),
    "morphology": (
        Quantity(NORMAL_FORMS, "NORM", "Normal forms", "%"),
        Quantity("head_defects_pct", "DHEAD", "Head defects", "%"),
        Quantity("midpiece_defects_pct", "DMID", "Midpiece defects", "%"),
        Quantity("tail_defects_pct", "DTAIL", "Tail defects", "%"),
        Quantity(DROPLETS, "DROP", "Droplets", "%"),
        Quantity(NORMAL_HEADS, "NHEAD", "Normal heads", "%"),
        Quantity("vacuoles_pct", "VAC", "Heads with vacuoles", "%"),
        Quantity(VIABLE, "VIAB", "Viable", "%"),
        Quantity("acrosome_reacted_pct", "ACRO", "Acrosome reacted", "%"),
        Quantity("acrosome_reacted_mean_pct", "ACROM", "Acrosome reacted, mean of images", "%"),
        Quantity("head_length_um", "HLEN", "Head length", "µm", 2),
        Quantity("head_width_um", "HWID", "Head width", "µm", 2),
        Quantity("head_area_um2", "HAREA", "Head area", "µm²"),
        Quantity("head_perimeter_um", "HPERI", "Head perimeter", "µm"),
        Quantity("head_ellipticity", "HELL", "Head ellipticity", "", 2),
    ),
    "tails": (
        Quantity("proximal_droplets_pct", "DPROX", "Proximal droplets", "%"),
        Quantity("distal_droplets_pct", "DDIST", "Distal droplets", "%"),
        Quantity("midpiece_reflexes_pct", "DMR", "Midpiece reflexes", "%"),
        Quantity("bent_tails_pct", "BENT", "Bent tails", "%"),
        Quantity("coiled_tails_pct", "COIL", "Coiled tails", "%"),
        Quantity("detached_heads_pct", "LOOSE", "Detached heads", "%"),
        Quantity(SOUND_TAILS, "STAIL", "Sound tails", "%"),
        Quantity(MOTILE_SOUND, "MOTST", "Motile, sound tail", "%"),
        Quantity(PROGRESSIVE_SOUND, "PROGST", "Progressive, sound tail", "%"),
    ),
}
GATE_NAME = r"[a-z][a-z0-9_]{0,29}"


def gate_value(gate: str) -> str:
    """Return the name under which a named gate's share is reported."""
    return f"gate_{gate}_pct"


def gate_of(name: str) -> str | None:
    """Return the gate whose share has this name, if any could."""
    match = re.fullmatch(gate_value(f"({GATE_NAME})"), name)
    return match and match[1]


class _Quantities(dict[str, Quantity]):
    """Lists the fixed quantities, and also looks up the share of any named gate."""

    def __missing__(self, name: str) -> Quantity:
        if not (gate := gate_of(name)):
            raise KeyError(name)
        return Quantity(name, f"G_{gate.upper()}", gate.replace("_", " ").capitalize(), "%")


QUANTITIES = _Quantities({each.name: each for group in _TABLE.values() for each in group})


def report_order(names: Collection[str]) -> list[str]:
    """Return the quantities among these names in the order of the reports, named gates last."""
    return [*(name for name in QUANTITIES if name in names), *sorted(filter(gate_of, names))]


def names_in(*groups: Group) -> tuple[str, ...]:
    """Return the names of the quantities in these groups."""
    return tuple(quantity.name for group in groups for quantity in _TABLE[group])

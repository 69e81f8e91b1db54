"""Dilutions, written as parts of semen + parts of diluent."""

import re
from dataclasses import dataclass

from vetcasa.core.errors import InputError

MAX_FACTOR = 10_000
_PARTS = r"\s*(\d{1,9}(?:[.,]\d{1,9})?)\s*"


@dataclass(frozen=True, slots=True)
class Dilution:
    semen_parts: float
    diluent_parts: float

    @property
    def factor(self) -> float:
        """How many times as concentrated the semen is as what was loaded."""
        return 1 + self.diluent_parts / self.semen_parts

    def __str__(self) -> str:
        parts = self.semen_parts, self.diluent_parts
        return "+".join(f"{part:.9f}".rstrip("0").rstrip(".") for part in parts)


def parse_dilution(text: str) -> Dilution:
    source = f"dilution {text!r}"
    remedy = "write parts of semen + parts of diluent, such as 1+9 or 1+2.5, or 1+0 for neat semen"
    match = re.fullmatch(rf"{_PARTS}\+{_PARTS}", text)
    if match is None:
        is_ratio = re.fullmatch(rf"{_PARTS}(:|/|in){_PARTS}", text)
        cause = "laboratories read a ratio in two ways" if is_ratio else "not understood"
        raise InputError(source, cause, remedy)
    if any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", parts) for parts in match.groups()):
        raise InputError(source, "the comma could mark thousands or decimals", remedy)
    dilution = Dilution(*(float(parts.replace(",", ".")) for parts in match.groups()))
    if dilution.semen_parts == 0:
        raise InputError(source, "it holds no semen", remedy)
    if dilution.factor > MAX_FACTOR:
        raise InputError(source, f"more than {MAX_FACTOR:,}-fold", remedy)
    return dilution

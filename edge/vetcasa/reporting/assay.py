"""An assay's result.json, cells.csv and summary. A proposal is never put where a result goes."""

import csv
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vetcasa.core.notices import Code, Notice
from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.results import SCHEMA_VERSION
from vetcasa.morphology.cells import Cell
from vetcasa.pipeline.assaying import AssayMethod
from vetcasa.results.stills import SHARE_VALUES, SIZE_VALUES, SIZES, AssayFindings, assay_findings
from vetcasa.results.values import Value


@dataclass(frozen=True)
class AssayedField:
    source: str
    cells: Sequence[Cell]


@dataclass(frozen=True)
class AssayResult:
    method: AssayMethod
    fields: Sequence[AssayedField]
    findings: AssayFindings
    notices: Sequence[Notice] = ()
    """About the inputs."""

    @property
    def warnings(self) -> list[Notice]:
        notices = [*self.notices, *self.findings.warnings]
        if proposed := tuple(_numbers(self.findings, proposed=True)):
            stain = f"the stain {self.method.stain}" if self.method.stain else "this stain"
            message = (
                f"The model is not validated for {self.method.species} with {stain}, so it only "
                "proposes. Confirm the cells at the bench before reporting a percentage."
            )
            notices.append(Notice(Code.UNCONFIRMED, message, proposed))
        return notices

    def to_dict(self) -> dict[str, Any]:
        """Return exactly what result.json holds."""
        content = {
            "schema_version": SCHEMA_VERSION,
            "assay": self.method.assay,
            **_part(self.findings, self.method),
            "warnings": [asdict(notice) for notice in self.warnings],
            "method": asdict(self.method),
            "fields": [
                {"field": number, "source": field.source, **_part(alone, self.method, whole=self)}
                for number, field in enumerate(self.fields, 1)
                for alone in [assay_findings(self.method, [field.cells])]
            ],
        }
        return dict(json.loads(json.dumps(content, allow_nan=False)))

    def summary(self) -> list[str]:
        return [
            f"Fields: {len(self.fields):,}. Heads: {self.findings.cells:,}.",
            *(_line(name, value) for name, value in self.findings.values.items()),
            *(f"Warning: {notice.message}" for notice in self.warnings),
        ]


def _numbers(found: AssayFindings, *, proposed: bool) -> dict[str, Value]:
    return {
        name: value
        for name, value in found.values.items()
        if value.value is not None and (value.origin == "proposed") == proposed
    }


def _part(
    found: AssayFindings, method: AssayMethod, whole: AssayResult | None = None
) -> dict[str, Any]:
    """What the sample, or one field of the `whole`, has to say."""

    def section(proposed: bool) -> dict[str, Any]:
        values = _numbers(found, proposed=proposed)
        if whole:
            values = {
                n: v for n, v in values.items() if n in _numbers(whole.findings, proposed=proposed)
            }
        content: dict[str, Any] = {name: round(v.value or 0, 2) for name, v in values.items()}
        if proposed != method.reports_itself and values.keys() & SHARE_VALUES[method.assay]:
            content["counts"] = found.counts
        if not whole:
            spans = {name: v.interval_95 for name, v in values.items() if v.interval_95}
            content["intervals_95"] = {name: np.round(s, 2).tolist() for name, s in spans.items()}
        return content

    content: dict[str, Any] = {"cells": found.cells}
    if sized := found.values.get(SIZE_VALUES[0]):
        content["cells_measured"] = sized.cells or 0
    proposal = section(True)
    content |= dict.fromkeys([*found.values, "counts"]) | section(False)
    return content | {"proposal": proposal if "counts" in proposal else None}


def _line(name: str, value: Value) -> str:
    quantity = QUANTITIES[name]
    if value.value is None:
        return f"{quantity.label}: withheld"
    text = quantity.text(quantity.rounded(value.value))
    if value.interval_95:
        low, high = (quantity.number(quantity.rounded(end)) for end in value.interval_95)
        text += f" ({low} to {high}; {value.cells:,.0f} cells)"
    return f"{'PROPOSAL, not a result. ' * (value.origin == 'proposed')}{quantity.label}: {text}"


def write_assay_cells(path: Path, result: AssayResult) -> None:
    verdict = "class" if result.method.reports_itself else "proposed_class"
    header = ("field", "cell", "x", "y", "w", "h", "angle_deg", "cut", *SIZE_VALUES)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow((*header, verdict, "doubt", "proposed_shape"))
        writer.writerows(_rows(result))


def _rows(result: AssayResult) -> Iterator[tuple[Any, ...]]:
    withheld = {name for notice in result.findings.warnings for name in notice.withheld}
    sized = SIZE_VALUES[0] not in withheld
    labelled = SHARE_VALUES[result.method.assay][0] not in withheld
    for field, seen in enumerate(result.fields, 1):
        for number, cell in enumerate(seen.cells, 1):
            place = (cell.x, cell.y, *np.ptp(cell.outline_px, axis=0).tolist())
            yield (
                *(field, number, *(round(value, 1) for value in place)),
                *(round(math.degrees(cell.angle_rad)) % 360, int(cell.cut)),
                *(round(getattr(cell.size, n), 2) if cell.size and sized else None for n in SIZES),
                *((cell.label, round(cell.doubt, 3), cell.shape) if labelled else (None,) * 3),
            )

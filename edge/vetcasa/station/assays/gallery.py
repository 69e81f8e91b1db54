"""An assay in hand: its stills, what the operator said of each cell, and what follows from it."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from pydantic import Field

from vetcasa.core.forms import FORMS, UNSORTED
from vetcasa.core.notices import Code, Notice
from vetcasa.core.settings import Stored
from vetcasa.morphology.cells import DEAD, INTACT, LIVE, NORMAL_HEAD, REACTED, UNCLEAR, Cell
from vetcasa.morphology.classifier import NON_SPERM
from vetcasa.pipeline.assaying import AssayMethod
from vetcasa.profiles import Protocol
from vetcasa.results.sample import Assay
from vetcasa.results.stills import SHARE_VALUES, assay_findings
from vetcasa.results.values import Value, form_values, reported

ENTRY = "journal_entry"
"""The key, in a stored assay's `model`, of the last change that belongs to it."""


class Choice(Stored):
    name: str
    label: str
    key: str


def _choices(*rows: tuple[str, str, str]) -> tuple[Choice, ...]:
    rows += ((UNCLEAR, "Cannot tell", "u"), (NON_SPERM, "Not a sperm", "z"))
    return tuple(Choice(name=name, label=label, key=key) for name, label, key in rows)


CHOICES = {
    "heads": _choices(
        (NORMAL_HEAD, "Normal head, tail not judged", "n"),
        *((form.name, form.label, form.key) for form in FORMS.values() if form.name != UNSORTED),
    ),
    "acrosome": _choices((INTACT, "Intact", "0"), (REACTED, "Reacted", "1")),
    "viability": _choices((LIVE, "Live", "0"), (DEAD, "Dead", "1")),
}


class Tile(Stored):
    id: str
    still: int
    label: str | None
    confirmed: bool
    doubt: float
    shape: str | None


class Gallery(Stored):
    sample: int
    assay: str
    choices: tuple[Choice, ...]
    stain: str = ""
    objective: str | None = None
    um_per_px: float | None = None
    stills: tuple[int, ...] = ()
    reports_itself: bool = False
    waiting: int = 0
    """Cells to confirm before the percentage is reported."""
    cells: tuple[Tile, ...] = ()
    """The most doubtful first."""
    values: dict[str, Value] = Field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()


class Still(Stored):
    number: int
    objective: str
    method: AssayMethod
    cells: tuple[Cell, ...]

    def named(self) -> Iterator[tuple[str, Cell]]:
        return ((f"{self.number}-{index}", cell) for index, cell in enumerate(self.cells, 1))


class AssayStep(Stored):
    """One step, as the journal holds it."""

    after: int | None = None
    added: Still | None = None
    discarded: int | None = None
    labels: dict[str, str | None] = Field(default_factory=dict)
    """None takes a cell's label back."""


class AssayProgress:
    def __init__(self, sample: int, assay: str, protocol: Protocol) -> None:
        self.sample, self.assay, self._protocol = sample, assay, protocol
        self.stills: dict[int, Still] = {}
        self.labels: dict[str, str] = {}
        """The operator's, by cell."""
        self.entry: int | None = None

    def apply(self, change: AssayStep, entry: int) -> None:
        if change.added:
            self.stills[change.added.number] = change.added
        if change.discarded:
            del self.stills[change.discarded]
        self.labels = {
            cell: label for cell, label in (self.labels | change.labels).items() if label
        }
        self.entry = entry

    def cells(self, still: Still) -> list[Cell]:
        """Return a still's cells, with the operator's labels in place of the model's."""
        return [replace(c, label=self.labels.get(name, c.label)) for name, c in still.named()]

    def gallery(self) -> Gallery:
        blank = Gallery(sample=self.sample, assay=self.assay, choices=CHOICES[self.assay])
        if not self.stills:
            return blank
        stills = list(self.stills.values())
        tiles = [
            Tile(
                id=name,
                still=still.number,
                label=self.labels.get(name, cell.label),
                confirmed=name in self.labels,
                doubt=round(cell.doubt, 3),
                shape=cell.shape,
            )
            for still in stills
            for name, cell in still.named()
        ]
        # The most doubtful cells come first, so those confirmed so far are no fair sample.
        unconfirmed = sum(not tile.confirmed for tile in tiles)
        confirmed = bool(tiles) and not unconfirmed
        itself = all(still.method.reports_itself for still in stills)
        method = replace(stills[-1].method, reports_itself=itself)
        found = assay_findings(
            method,
            [self.cells(still) for still in stills],
            confirmed=confirmed,
            enough=self._protocol.min_tally_cells,
        )
        values = {
            name: reported(name, value.value, value.origin, value.interval_95, value.cells)
            for name, value in found.values.items()
        }
        warnings = found.warnings
        relabelled = sum(
            self.labels.get(name, cell.label) != cell.label
            for still in stills
            for name, cell in still.named()
        )
        if itself and relabelled and not confirmed:  # no longer the rule's or the model's own
            for name in SHARE_VALUES[self.assay]:
                values[name] = values[name].model_copy(update={"origin": "entered"})
            message = (
                f"Cells relabelled by hand in the {self.assay} assay: {relabelled} of {len(tiles)}."
            )
            warnings += (Notice(Code.CORRECTED, message),)
        tally = {name: count for name, count in found.counts.items() if name != UNCLEAR}
        if self.assay == "heads" and confirmed and NORMAL_HEAD not in tally:
            values |= form_values(tally, self._protocol, "confirmed")
        return blank.model_copy(
            update={
                "stain": method.stain,
                "objective": stills[0].objective,
                "um_per_px": method.um_per_px,
                "stills": tuple(self.stills),
                "reports_itself": itself,
                "waiting": 0 if itself else unconfirmed,
                "cells": tuple(sorted(tiles, key=lambda tile: -tile.doubt)),
                "values": values,
                "warnings": warnings,
            }
        )

    def stored(self) -> Assay:
        """Return the assay as the sample's record holds it."""
        if not self.stills:
            return Assay(name=self.assay)
        gallery = self.gallery()
        method = self.stills[gallery.stills[-1]].method
        labels = [tile.label for tile in gallery.cells if tile.label and not gallery.waiting]
        return Assay(
            name=self.assay,
            stain=gallery.stain,
            model=asdict(method) | {ENTRY: self.entry},
            stills=len(self.stills),
            counts={label: labels.count(label) for label in sorted(set(labels))},
            values=gallery.values,
            warnings=tuple(n for n in gallery.warnings if n.withheld or not gallery.waiting),
        )

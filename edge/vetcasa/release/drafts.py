"""A sample that is being made, and the record that it comes to."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vetcasa.core.measures import MeasuredField
from vetcasa.core.results import SampleResult
from vetcasa.core.settings import Stored
from vetcasa.profiles import Chamber, Species, parse_dilution
from vetcasa.release.assessment import assess
from vetcasa.release.record import Record
from vetcasa.results.entered import Entries
from vetcasa.results.fields.capture_warnings import (
    check_clock,
    check_entries,
    check_fields,
    is_same_view,
)
from vetcasa.results.fields.combining import combine_fields
from vetcasa.results.fields.histograms import speed_histograms
from vetcasa.results.fields.marks import with_marks
from vetcasa.results.sample import FieldEntry

MAX_FIELDS = 100

Measured = Mapping[int, MeasuredField]
"""Fields by their numbers, without the operator's marks."""


class Draft(Stored):
    """It holds its own settings, so that a change in the set-up cannot reach a sample midway."""

    record: Record
    """Only what was entered and captured counts. `revision` is the one that it will be."""
    species: Species
    chamber: Chamber | None

    def changed(self, **changes: Any) -> "Draft":
        return self.model_copy(update={"record": self.record.model_copy(update=changes)})

    def unconfirmed(self) -> "Draft":
        """A confirmation holds for the concentration that the operator saw, not for the next."""
        details = self.record.details.model_copy(update={"dilution_confirmed": False})
        return self.changed(details=details)

    def with_entries(self, entries: Entries) -> "Draft":
        entries = self.record.entries.merged(entries)
        draft, before = self.changed(entries=entries), self.record.entries.concentration_m_per_ml
        is_stale = before != entries.concentration_m_per_ml and (before or self.record.fields)
        return draft.unconfirmed() if is_stale else draft

    def with_field(self, entry: FieldEntry, field: MeasuredField, earlier: Measured) -> "Draft":
        """One more field, or a new analysis of one, under the entry's number."""
        same_as = tuple(n for n in earlier if n < entry.number and is_same_view(field, earlier[n]))
        return self._with_entry(entry.model_copy(update={"same_as": same_as}))

    def with_change(self, field: int, **changes: Any) -> "Draft":
        return self._with_entry(self.record.field(field).model_copy(update=changes))

    def _with_entry(self, entry: FieldEntry) -> "Draft":
        entries = {each.number: each for each in (*self.record.fields, entry)}
        return self.changed(fields=tuple(entries.values()))

    def assessed(self, measured: Measured) -> Record:
        record = self.record
        entries = [entry for entry in record.fields if entry.left_out is None]
        fields = kept_fields(record, measured)
        result = self._pooled(entries, fields) if fields else None
        warnings = (
            *(result.warnings if result else ()),
            *check_entries(entries),
            *check_fields(entries, fields),
            *check_clock(record.clock),
        )
        found = {"result": result, "histograms": speed_histograms(fields), "warnings": warnings}
        return assess(record.model_copy(update=found))

    def _pooled(self, entries: list[FieldEntry], fields: list[MeasuredField]) -> SampleResult:
        """The fields keep their numbers when some are left out."""
        written = self.record.details.dilution
        dilution = parse_dilution(written) if written else None
        result = combine_fields(
            fields, self.species, chamber=self.chamber, dilution=dilution, method=entries[-1].method
        )
        numbers = {place: entry.number for place, entry in enumerate(entries, 1)}
        return replace(
            result,
            fields=tuple(replace(field, field=numbers[field.field]) for field in result.fields),
            warnings=tuple(replace(w, field=w.field and numbers[w.field]) for w in result.warnings),
        )


def kept_fields(record: Record, measured: Measured) -> list[MeasuredField]:
    """Those that count, as corrected."""
    kept = (entry for entry in record.fields if entry.left_out is None)
    return [with_marks(measured[entry.number], entry.marks) for entry in kept]

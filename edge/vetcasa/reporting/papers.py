"""The two files of a result that are for people: its PDF and its page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vetcasa.core.measures import MeasuredField
from vetcasa.core.sights import Sights
from vetcasa.release.record import Record
from vetcasa.reporting.letterhead import Letterhead
from vetcasa.reporting.page import result_page


def load_typesetter() -> None:
    """Import what a PDF needs, which is slow, so that it can be done while a field is analysed."""
    from vetcasa.reporting import drawing, sheet, typesetting  # noqa: F401

    typesetting.load_fonts()


@dataclass(frozen=True)
class Papers:
    record: Record
    letterhead: Letterhead
    sights: Sequence[Sights]
    """For each input, or none at all."""

    def pdf(self, shown: MeasuredField) -> bytes:
        from vetcasa.reporting.drawing import field_picture
        from vetcasa.reporting.sheet import sample_pdf  # the typesetter is slow to import

        head, picture = self.letterhead, field_picture(shown)
        return sample_pdf(self.record, lab_name=head.lab_name, logo=head.logo, picture=picture)

    def page(self, fields: Mapping[int, MeasuredField], cells: Path) -> bytes:
        sights = dict(enumerate(self.sights, 1))
        return result_page(self.record, fields, sights, cells, self.letterhead)

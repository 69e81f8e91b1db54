"""A sample as one row of a list."""

import unicodedata
from datetime import datetime

from vetcasa.core.settings import Stored
from vetcasa.release.record import Record
from vetcasa.results.sample import ClockState


class Summary(Stored):
    sample: int
    revision: int
    started_at: datetime
    finished_at: datetime
    clock: ClockState
    animal: str
    ejaculate: str
    operator: str
    species: str | None
    protocol: str
    state: str
    batch: str
    retest_of: int | None
    pooled_from: tuple[int, ...]
    outcome: str | None
    doses: int | None
    values: dict[str, float | None]

    @classmethod
    def of(cls, record: Record) -> "Summary":
        shared = vars(record) | vars(record.details)
        return cls.model_validate(
            {name: shared.get(name) for name in cls.model_fields}
            | {
                "protocol": record.protocol.name,
                "pooled_from": [part.sample for part in record.pooled_from],
                "outcome": record.verdict and record.verdict.outcome,
                "doses": record.doses and record.doses.count,
                "values": {name: value.value for name, value in record.values.items()},
            }
        )


def folded(text: str) -> str:
    """Return the form in which names are compared."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())

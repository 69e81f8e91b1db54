"""A sample as one row of a list."""

import re
import unicodedata
from functools import lru_cache

from vetcasa.release.record import Record, Standing
from vetcasa.results.sample import Dated

_NUMBERS_AND_WORDS = re.compile(r"\d+|[^\d\s_.,:/#\u2010-\u2015-]+")


class Summary(Dated):
    sample: int
    revision: int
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
    kind: str = "semen"
    has_dose_rule: bool = False
    """Its protocol makes doses, whether or not this sample could."""
    standing: Standing | None = None
    """The store adds it when the row is read."""

    @property
    def is_soundness(self) -> bool:
        """Version 0.1.0 stored no kind, so the outcome tells too."""
        outcomes = "satisfactory", "deferred", "unsatisfactory"
        return self.kind == "soundness" or self.outcome in outcomes

    @property
    def released_doses(self) -> int | None:
        return self.doses if self.standing and self.standing.state == "for_release" else None

    @classmethod
    def of(cls, record: Record) -> "Summary":
        shared = vars(record) | vars(record.details)
        return cls.model_validate(
            {name: shared.get(name) for name in cls.model_fields}
            | {
                "protocol": record.protocol.name,
                "kind": record.protocol.kind,
                "has_dose_rule": record.protocol.dose is not None,
                "pooled_from": [part.sample for part in record.pooled_from],
                "outcome": record.verdict and record.verdict.outcome,
                "doses": record.doses and record.doses.count,
                "values": {name: value.value for name, value in record.values.items()},
            }
        )


def folded(text: str) -> str:
    """Return the form in which names are compared."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Return an animal's or ejaculate's name without the separators and zeros that typists vary.

    Numbers stay apart, because the ear notches 1-23 and 12-3 are two animals.
    """
    parts = _NUMBERS_AND_WORDS.findall(folded(name))
    return " ".join(part.lstrip("0") or "0" for part in parts) or folded(name)

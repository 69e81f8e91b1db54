"""The numbers that name a result. None is given twice, even by two copies of one store."""

import json
import secrets

from vetcasa.store.database import Database

SAMPLES_SKIPPED = range(100_000, 100_000_000)
REVISIONS_SKIPPED = range(1_000, 1_000_000)
"""Copies of a store cannot agree on their numbers, so each draws its own start."""
FLOOR = "floor"


class Numbers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last_sample(self) -> int:
        return int(self._database.value("SELECT max(sample) FROM samples") or 0)

    def unused(self, sample: int, wanted: int) -> int:
        """Return the number for a sample's next revision, or for the next update of its standing.

        It is `wanted`, unless another copy of the store may have given that to this sample.
        """
        shared_up_to, floor = self.floor()
        return max(wanted, floor) if sample <= shared_up_to else wanted

    def floor(self) -> tuple[int, int]:
        """Return the last sample that another copy may know, and where its revisions go on."""
        shared_up_to, floor = json.loads(self._database.state(FLOOR) or "[0, 0]")
        return shared_up_to, floor

    def skip(self, past_sample: int = 0, past_revision: int = 0) -> None:
        """Move on by a random amount, as numbers may have been given that this copy never saw."""
        database = self._database
        with database.transaction():
            last = max(self.last_sample(), past_sample) + secrets.choice(SAMPLES_SKIPPED)
            highest = database.value("SELECT max(revision) FROM revisions") or 0
            floor = max(highest, past_revision, self.floor()[1]) + secrets.choice(REVISIONS_SKIPPED)
            database.rows("INSERT INTO samples (sample) VALUES (?)", last)
            database.set_state(FLOOR, json.dumps([last, floor]))

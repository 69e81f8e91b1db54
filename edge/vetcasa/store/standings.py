"""Each sample's standing, and the ordered log of its changes that every delivery reads."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date

from vetcasa.release.record import Record, Standing
from vetcasa.release.standing import (
    ONE_SITTING,
    Case,
    derive_standings,
    earlier_revision,
    is_one_sitting,
)
from vetcasa.store.database import Database
from vetcasa.store.journal import Journal
from vetcasa.store.numbers import Numbers
from vetcasa.store.summary import Summary, folded, plain_name

LABEL, UNPOOLED = "label", "unpooled"
"""Kinds of journal entry. Each is named by its sample's number."""
UNTOLD_DAYS = 7
"""How far back the host and the files are told of standings that version 0.1.0 did not know."""
_CORRECTING, _UNTOLD = "correcting", "standings_untold"


@dataclass(frozen=True)
class Change:
    """A revision that was stored, or a later change of its standing."""

    cursor: int
    sample: int
    revision: int
    standing: Standing


class Standings:
    """Logs what `derive_standings` gives, in the transaction of each event that changes it."""

    def __init__(self, database: Database, journal: Journal) -> None:
        self._database, self._journal = database, journal
        self._unlogged: dict[tuple[int, int], Standing] = {}
        """The last family that was derived for a list. Any event that changes one logs it."""

    def of(self, sample: int, revision: int) -> Standing:
        """Return a stored revision's standing now."""
        with self._database.changed:
            if logged := self._logged(sample, revision):
                return logged
            if (sample, revision) not in self._unlogged:
                family = self._family([sample])
                standings = derive_standings(family.values())
                self._unlogged = {(n, family[n].revision): standings[n] for n in family}
            return self._unlogged.get((sample, revision)) or self.derived(sample, revision)

    def since(self, cursor: int, limit: int = 100) -> list[Change]:
        """Return the changes after a cursor, oldest first, each with its standing at the time."""
        query = (
            "SELECT id, sample, revision, standing FROM changes WHERE id > ? ORDER BY id LIMIT ?"
        )
        with self._database.changed:
            return [
                Change(number, sample, revision, _read(text) or self.derived(sample, revision))
                for number, sample, revision, text in self._database.rows(query, cursor, limit)
            ]

    def related(self, record: Record) -> dict[int, Standing]:
        """Return the standing now of each other sample that storing this revision may change."""
        family = self._family_with(record)
        del family[record.sample]
        return self._present(family)

    def foresee(self, record: Record) -> dict[int, Standing]:
        """Return the standings that storing this revision would change, and its own."""
        with self._database.changed:
            family = self._family_with(record)
            return {
                sample: standing
                for sample, standing in derive_standings(family.values()).items()
                if sample == record.sample
                or standing.state != self.of(sample, family[sample].revision).state
            }

    def stored(self, record: Record, related: dict[int, Standing]) -> None:
        """Log a new revision. `related` is from before it was stored, as it may rename itself."""
        family = self._family([record.sample, *related])
        query = "SELECT max(revision) FROM revisions WHERE sample = ? AND revision < ?"
        if replaced := self._database.value(query, record.sample, record.revision):
            self._log(record.sample, replaced, earlier_revision(family[record.sample], replaced))
        self._settle(family, related, last=record.sample)

    def note_bench(self, sample: int | None, revision: int = 0) -> None:
        """Note the revision that is being made. A stored sample is under correction meanwhile."""
        is_stored = self._database.value("SELECT latest FROM samples WHERE sample = ?", sample)
        before, now = self._correcting(), (sample, revision) if sample and is_stored else None
        if before != now:
            with self._database.transaction():
                related = self._present(self._family(each[0] for each in (before, now) if each))
                self._database.set_state(_CORRECTING, now and json.dumps(now))
                self._settle(self._family(related), related)

    def undo_pool(self, pool: int, reason: str, operator: str = "") -> None:
        with self._database.transaction():
            related = self._present(self._family([pool]))
            self._journal.add(UNPOOLED, str(pool), {"reason": reason}, operator)
            self._settle(self._family(related), related, last=pool)

    def note_label(self, record: Record, operator: str = "") -> None:
        """Journal a label, with the standing and the doses that it shows."""
        content = {
            "revision": record.revision,
            "for_release": record.is_for_release,
            "doses": record.released_doses,
        }
        self._journal.add(LABEL, str(record.sample), content, operator)

    def labelled(self, sample: int) -> tuple[int, ...]:
        """Return the revisions for which a dose label was printed."""
        labels = (entry.content for entry in self._journal.history(LABEL, str(sample), limit=-1))
        return tuple(sorted({label["revision"] for label in labels if label["for_release"]}))

    def undone(self, pool: int) -> str | None:
        """Return why a pool was undone, or None if it stands."""
        entries = self._journal.history(UNPOOLED, str(pool))
        return str(entries[0].content["reason"]) if entries else None

    def tell_of_upgrade(self) -> None:
        """Log, once, the recent or recalled passes of version 0.1.0 that are not for release."""
        if self._database.state(_UNTOLD) is None:
            return
        with self._database.transaction():
            rows = self._database.rows(
                "SELECT samples.sample FROM samples JOIN revisions ON id = latest"
                " WHERE samples.day >= (SELECT date(max(day), ?) FROM samples)"
                " OR (retest_of AND json_extract(summary, '$.outcome') = 'fail')",
                f"-{UNTOLD_DAYS} days",
            )
            family = self._family([sample for (sample,) in rows])
            for sample, standing in derive_standings(family.values()).items():
                is_news = standing.state not in ("for_release", "test_only")
                if is_news and family[sample].outcome == "pass":
                    self._log(sample, family[sample].revision, standing)
            self._database.set_state(_UNTOLD, None)

    def _present(self, family: dict[int, Case]) -> dict[int, Standing]:
        return {sample: self.of(sample, case.revision) for sample, case in family.items()}

    def _settle(
        self, family: dict[int, Case], before: dict[int, Standing], last: int | None = None
    ) -> None:
        """Log what changed. Withdrawals go first, so that no reader sees semen released twice."""
        standings = derive_standings(family.values())
        for sample in sorted(
            family, key=lambda n: (standings[n].state == "for_release", n == last, n)
        ):
            # Version 0.1.0 sent a result with its verdict, so only what overrules that is news.
            standing = standings[sample]
            if standing.overrules_verdict or standing != before.get(sample):
                self._log(sample, family[sample].revision, standing)

    def _log(self, sample: int, revision: int, standing: Standing) -> None:
        before = self._logged(sample, revision)
        if before and standing.model_copy(update={"update": before.update}) == before:
            return
        query = "SELECT count(*) FROM changes WHERE sample = ? AND revision = ?"
        update = before.update + 1 if before else self._database.value(query, sample, revision)
        update = update and Numbers(self._database).unused(sample, update)
        self.restate(sample, revision, standing, update)

    def restate(self, sample: int, revision: int, standing: Standing, update: int) -> None:
        """Log a standing under this number of its update, for every outbox."""
        text = standing.model_copy(update={"update": update}).model_dump_json()
        self._database.rows("INSERT INTO changes VALUES (NULL, ?, ?, ?)", sample, revision, text)

    def _logged(self, sample: int, revision: int) -> Standing | None:
        """None for a result from version 0.1.0 that nothing has touched since."""
        query = "SELECT standing FROM changes WHERE sample = ? AND revision = ? ORDER BY id DESC"
        return _read(self._database.value(f"{query} LIMIT 1", sample, revision))

    def derived(self, sample: int, revision: int) -> Standing:
        """Work out a revision's standing afresh, whatever has been logged."""
        family = self._family([sample])
        if revision < family[sample].revision:
            return earlier_revision(family[sample], revision)
        return derive_standings(family.values())[sample]

    def _correcting(self) -> tuple[int, ...] | None:
        text = self._database.state(_CORRECTING)
        return tuple(json.loads(text)) if text else None

    def _family_with(self, record: Record) -> dict[int, Case]:
        """Gather the family that this revision would leave, and the one that it would join."""
        return self._family(self._family([record.sample]), self._case(Summary.of(record)))

    def _family(self, samples: Iterable[int], coming: Case | None = None) -> dict[int, Case]:
        """Gather these samples, and all that are linked to them by an animal, pool or retest."""
        family: dict[int, Case] = {}
        days_read: set[tuple[str, str, date]] = set()
        waiting = [*self._numbered(samples, family), *([coming] if coming else [])]
        while waiting:
            if (case := waiting.pop()).sample in family:
                continue
            family[case.sample] = case
            linked = self._database.rows(
                "SELECT sample FROM samples WHERE retest_of = ?1"
                " UNION SELECT pool FROM parts WHERE sample = ?1",
                case.sample,
            )
            named = [*case.parts, *([case.retest_of] if case.retest_of else [])]
            waiting += self._numbered([*named, *(sample for (sample,) in linked)], family)
            if not case.is_measurement:
                continue
            own_day = case.collected_at.date()
            near = {(case.collected_at + gap).date() for gap in (-ONE_SITTING, ONE_SITTING)}
            for day in {own_day, *near}:
                if (case.animal, case.stock, day) not in days_read:
                    found = self.of_animal(case.animal, day)
                    waiting += (other for other in found if is_one_sitting(case, other))
            days_read.add((case.animal, case.stock, own_day))
        return family

    def of_animal(self, animal: str, day: date) -> Iterator[Case]:
        """Yield an animal's samples of a day, however its name was typed."""
        query = "SELECT DISTINCT animal FROM samples WHERE day = ? AND latest"
        for (typed,) in self._database.rows(query, str(day)):
            if plain_name(typed) == animal:
                yield from self._cases("animal = ? AND samples.day = ?", typed, str(day))

    def _numbered(self, samples: Iterable[int], known: dict[int, Case]) -> Iterator[Case]:
        for sample in samples:
            if sample not in known:
                yield from self._cases("samples.sample = ?", sample)

    def _cases(self, where: str, *values: object) -> list[Case]:
        query = f"SELECT summary FROM samples CROSS JOIN revisions ON id = latest WHERE {where}"
        rows = self._database.rows(query, *values)
        return [self._case(Summary.model_validate_json(text)) for (text,) in rows]

    def _case(self, summary: Summary) -> Case:
        sample, revision = self._correcting() or (0, 0)
        return replace(
            case_of(summary),
            undone=self.undone(summary.sample) if summary.pooled_from else None,
            is_open=sample == summary.sample and revision > summary.revision,
            labelled=self.labelled(summary.sample),
        )


def case_of(summary: Summary) -> Case:
    """Return what a sample's own row says of it, without the events that came later."""
    makes_doses = summary.has_dose_rule or summary.doses is not None  # 0.1.0 kept only the count
    is_stock = summary.state != "fresh" and not makes_doses
    is_bare = summary.outcome is None and not makes_doses
    return Case(
        sample=summary.sample,
        revision=summary.revision,
        collected_at=summary.collected_at,
        animal=plain_name(summary.animal),
        ejaculate=plain_name(summary.ejaculate),
        stock=f"{summary.state} {folded(summary.batch)}" if is_stock else "",
        outcome=summary.outcome,
        is_test=bool(summary.retest_of) or summary.is_soundness or is_bare,
        retest_of=summary.retest_of,
        parts=summary.pooled_from,
    )


def _read(text: str | None) -> Standing | None:
    return Standing.model_validate_json(text) if text else None

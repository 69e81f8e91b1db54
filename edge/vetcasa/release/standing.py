"""Whether a sample's doses may leave the laboratory now.

A verdict belongs to a revision and never changes. Standing belongs to the semen, so it depends on
what came later: a correction, another measurement, a pool, a retest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from vetcasa.release.record import Standing, StandingState

ONE_SITTING = timedelta(hours=3)
"""Measurements this close together are of one day's work, even across midnight."""
FIRST_EJACULATE = "1"

_Finding = tuple[StandingState, str, int | None]
"""A state, its reason, and the sample that causes it."""


@dataclass(frozen=True, slots=True)
class Case:
    """What standing needs to know of a sample's latest revision. Names are in compared form."""

    sample: int
    revision: int
    collected_at: datetime
    animal: str
    ejaculate: str
    stock: str
    """Empty for an ejaculate. For stored doses, their state and batch."""
    outcome: str | None
    is_test: bool
    """It can release nothing: a retest, a soundness examination, or a bare measurement."""
    retest_of: int | None = None
    parts: tuple[int, ...] = ()
    undone: str | None = None
    """Why a pool was undone."""
    is_open: bool = False
    labelled: tuple[int, ...] = ()
    """The revisions for which a dose label was printed."""

    @property
    def is_measurement(self) -> bool:
        """Neither a test nor a pool, so a later measurement of its semen supersedes it."""
        return not (self.is_test or self.parts)


def derive_standings(cases: Iterable[Case]) -> dict[int, Standing]:
    """Return the standing of each sample's latest revision, by sample.

    `cases` must hold every sample that shares semen with one of them.
    """
    semen = _Semen(cases)
    return {case.sample: _standing(case, semen.finding(case)) for case in semen.cases.values()}


def earlier_revision(case: Case, revision: int) -> Standing:
    """Return the standing of a revision that a later one has replaced."""
    reason = "A later revision replaces it."
    void = (revision,) * (revision in case.labelled)
    return Standing(state="superseded", reason=reason, by=case.sample, void_labels=void)


def _standing(case: Case, finding: _Finding) -> Standing:
    state, reason, by = finding
    valid = case.revision if state == "for_release" else None
    void = tuple(revision for revision in case.labelled if revision != valid)
    return Standing(state=state, reason=reason, by=by, void_labels=void)


class _Semen:
    """Which samples are of the same semen, and which pools and retests concern it."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.cases = {case.sample: case for case in sorted(cases, key=lambda case: case.sample)}
        self._first: dict[int, int] = {sample: sample for sample in self.cases}
        """The first measurement of each sample's ejaculate, which stands for that ejaculate."""
        self._last = dict(self._first)
        self._next: dict[int, int] = {}
        for measurements in _ejaculates([c for c in self.cases.values() if c.is_measurement]):
            self._next.update(pairwise(measurements))
            for sample in measurements:
                self._first[sample], self._last[sample] = measurements[0], measurements[-1]
        self._pools: dict[int, list[Case]] = defaultdict(list)
        self._retests: dict[int, list[Case]] = defaultdict(list)
        for case in self.cases.values():
            if case.parts and case.undone is None:
                for ejaculate in self._contents(case):
                    self._pools[ejaculate].append(case)
            elif case.retest_of and case.outcome:
                # Undoing a pool does not clear its semen of what a retest found.
                for ejaculate in self._contents(self._tested(case)):
                    self._retests[ejaculate].append(case)

    def finding(self, case: Case) -> _Finding:
        """Return the first thing that stands against a release, or else the release."""
        return next(self._objections(case), ("for_release", "", None))

    def _objections(self, case: Case) -> Iterator[_Finding]:
        if case.is_open:
            yield "under_correction", "It has been reopened.", None
        if case.retest_of:
            tested = self._tested(case).sample
            yield "test_only", f"It is a retest of sample {tested}.", tested
        if case.is_test:
            yield "test_only", "", None
        if case.undone is not None:
            yield "superseded", f"The pool was undone: {case.undone.rstrip('.')}.", None
        if pools := self._pools[self._first[case.sample]]:
            pool = next((each for each in pools if case.sample in each.parts), pools[0])
            yield "pooled", f"The ejaculate went into pool {pool.sample}.", pool.sample
        if later := self._next.get(case.sample):
            yield "superseded", f"Sample {later} measured the same ejaculate again.", later
        if case.outcome == "fail":
            yield "failed", "", None
        later_tests = list(self._later_tests(case))
        for test, name, _ in later_tests:
            if test.outcome == "fail":
                yield "recalled", f"{name} failed.", test.sample
        if case.outcome != "pass":
            yield "held", "" if case.outcome else "Its protocol sets no limits.", None
        for test, name, is_last in later_tests:
            if is_last and test.outcome != "pass":
                yield "held", f"{name} has not passed.", test.sample
        if case.parts:
            yield from self._counted_twice(case)

    def _later_tests(self, case: Case) -> Iterator[tuple[Case, str, bool]]:
        """Yield each later test of the semen, its name, and whether it is the last of its kind."""
        for ejaculate in self._contents(case):
            retests = self._retests[ejaculate]
            for retest in retests:
                yield retest, f"Its retest, sample {retest.sample},", retest is retests[-1]
        for part in case.parts:
            if (again := self._last[part]) != part:
                yield self.cases[again], f"Sample {again}, which measured a part again,", True

    def _counted_twice(self, pool: Case) -> Iterator[_Finding]:
        contents = self._contents(pool)
        if len(contents) < len(pool.parts):
            yield "held", "Two of its parts are the same ejaculate.", None
        for ejaculate in contents:
            if (first := self._pools[ejaculate][0].sample) != pool.sample:
                yield "held", f"One of its ejaculates went into pool {first}.", first

    def _contents(self, case: Case) -> list[int]:
        return sorted({self._first[sample] for sample in case.parts or (case.sample,)})

    def _tested(self, case: Case) -> Case:
        """Follow a retest of a retest to the doses that both test."""
        seen = set()
        while case.retest_of in self.cases and case.sample not in seen:
            seen.add(case.sample)
            case = self.cases[case.retest_of]
        return case


def _ejaculates(cases: Sequence[Case]) -> Iterator[list[int]]:
    """Group samples by ejaculate: one animal, one day's work and one name, in their order.

    A sample that names no ejaculate is taken for the one before it, since that is the mistake
    that releases nothing twice.
    """
    earlier: dict[str, list[tuple[Case, str]]] = defaultdict(list)
    by_name: dict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for case in cases:
        before = (
            name for other, name in reversed(earlier[case.animal]) if is_one_sitting(other, case)
        )
        name = case.ejaculate or next(before, FIRST_EJACULATE)
        earlier[case.animal].append((case, name))
        by_name[case.animal, case.stock, name].append(case)
    for named in by_name.values():
        named.sort(key=_wall_time)
        measurements = [named[0].sample]
        for one, following in pairwise(named):
            if not is_one_sitting(one, following):
                yield sorted(measurements)
                measurements = []
            measurements.append(following.sample)
        yield sorted(measurements)


def _wall_time(case: Case) -> datetime:
    return case.collected_at.replace(tzinfo=None)


def is_one_sitting(one: Case, other: Case) -> bool:
    """Tell whether two samples are of one animal's semen, in one day's work."""
    then, now = _wall_time(one), _wall_time(other)
    is_near = then.date() == now.date() or abs(now - then) <= ONE_SITTING
    return is_near and (one.animal, one.stock) == (other.animal, other.stock)

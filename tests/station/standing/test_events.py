"""Each event that changes whether semen may leave the laboratory."""

from datetime import timedelta

import pytest

from tests.station.standing.laboratory import MORNING, Laboratory, entries, words
from vetcasa.core.errors import InputError, StateError
from vetcasa.reporting.label import label_pdf
from vetcasa.reporting.sheet import sample_pdf
from vetcasa.results.entered import Details, Entries
from vetcasa.serial_link.settings import SerialSettings
from vetcasa.serial_link.text_mode import slip


@pytest.fixture
def lab(tmp_path):
    with Laboratory(tmp_path) as laboratory:
        yield laboratory


def sheet(record):
    return words(sample_pdf(record, lab_name=""))


def test_pooling_voids_a_printed_label_and_the_day_adds_up(lab):
    parts = [lab.measure(animal) for animal in "ABC"]
    assert "200 doses, add 46 mL of extender" in words(label_pdf(lab.station.label(1, "op-1")))
    (entry,) = lab.store.journal.history("label")
    assert (entry.name, entry.operator, entry.content["doses"]) == ("1", "op-1", 200)

    pool = lab.pool(*parts)
    assert "label was printed for sample 1, and is void" in sheet(lab.store.get(pool))
    assert words(label_pdf(lab.station.label(1))).startswith("DO NOT RELEASE")
    assert "Destroy any label of revision 1" in sheet(lab.store.get(1))
    printed = slip(lab.store.get(1), SerialSettings(port="printer", mode="text"), "")
    assert b"CHANGE OF STANDING" in printed and b"POOLED" in printed
    lab.deliver()
    (table,) = lab.tables().values()
    assert [row["doses"] for row in table] == ["", "", "", "600"]
    told = [(result["sample"], result["doses"]["for_release"]) for result in lab.heard]
    assert list(dict.fromkeys(told))[3:] == [(1, False), (2, False), (3, False), (pool, True)]


def test_a_pool_is_undone_with_a_reason_and_its_name_is_then_free(lab):
    pool = lab.pool(*(lab.measure(animal) for animal in "AB"))
    others = [lab.measure(animal) for animal in "CD"]
    with pytest.raises(InputError, match=f"name of pool {pool}"):
        lab.pool(*others, batch=" l-1")
    for sample, reason, cause in ((pool, " ", "reason"), (1, "why", "not a pool")):
        with pytest.raises(InputError, match=cause):
            lab.station.unpool(sample, reason)
    for _ in range(2):
        lab.station.unpool(pool, "wrong tick", key="once")
    with pytest.raises(StateError, match="already"):
        lab.station.unpool(pool, "again")
    assert lab.states(1, 2, pool) == ["for_release", "for_release", "superseded"]
    assert "wrong tick" in sheet(lab.store.get(pool))
    lab.station.reopen(1, "it may be corrected again")
    assert lab.states(lab.pool(2, *others)) == ["for_release"]


@pytest.mark.parametrize(
    ("first", "second", "hours", "is_same"),
    [
        *(("", "", 9, True), ("e7", "E7", 0, True), ("", "01", 0, True), ("E7", "", 0, True)),
        *(("1", "1.", 0, True), ("E-07", "e 7", 0, True), ("#2", "2", 0, True)),
        *(("", "2", 0, False), ("E7", "E8", 0, False), ("1", "1", 24, False), ("", "", 24, False)),
    ],
)
def test_an_ejaculate_is_released_once_and_a_second_one_too(lab, first, second, hours, is_same):
    lab.measure("Bull 7", ejaculate=first)
    lab.station.set_clock(MORNING + timedelta(hours=hours))
    again = lab.station.start(
        Details(animal="BULL  7", ejaculate=second, protocol="typed", volume_ml=4)
    )
    lab.station.enter(again, Entries(**entries()))
    told = " ".join(lab.station.consequences(again))
    assert ("Sample 1 will be superseded" in told) if is_same else not told
    lab.station.finish(again)
    assert lab.states(1, 2) == ["superseded" if is_same else "for_release", "for_release"]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        *(("AB-101", "ab 101", True), ("AB-101", "AB101", True), ("0042", "42", True)),
        *(("1-23", "12-3", False), ("B-10", "B-100", False), ("-", "#", False)),
    ],
)
def test_an_animal_is_the_same_however_its_tag_is_punctuated(lab, first, second, is_same):
    lab.measure(first), lab.measure(second, by_host=True)
    assert lab.states(1, 2) == ["superseded" if is_same else "for_release", "for_release"]


def test_an_ejaculates_code_after_an_unnamed_one_is_questioned(lab):
    lab.measure("A")
    again = lab.station.start(Details(animal="A", ejaculate="E7", protocol="typed", volume_ml=4))
    lab.station.enter(again, Entries(**entries()))
    (told,) = lab.station.consequences(again)
    assert "Sample 1 is of this animal too, and names no ejaculate" in told


def test_a_correction_that_would_lift_a_recall_says_so(lab):
    retest, other = lab.retest(lab.measure("A"), "fail"), lab.measure("B")
    lab.station.reopen(retest, "the wrong operator")
    assert lab.station.consequences(retest) == []
    lab.station.amend(retest, lambda details: details.model_copy(update={"retest_of": other}))
    assert "Sample 1 will be for release again" in " ".join(lab.station.consequences(retest))


def test_measuring_a_pools_part_again_says_that_the_pools_doses_stay(lab):
    lab.pool(lab.measure("A"), lab.measure("B"))
    again = lab.station.start(Details(animal="A", protocol="typed", volume_ml=2))
    lab.station.enter(again, Entries(**entries()))
    (told,) = lab.station.consequences(again)
    assert "does not change the pool's doses" in told


def test_naming_a_second_ejaculate_afterwards_releases_both(lab):
    lab.measure("A"), lab.measure("A")
    lab.station.reopen(2, "it was the second jump")
    lab.station.amend(2, lambda details: details.model_copy(update={"ejaculate": "2"}))
    lab.station.finish(2)
    assert lab.states(1, 2) == ["for_release", "for_release"]


def test_a_pooled_ejaculate_that_is_measured_again_goes_into_no_other_pool(lab):
    pool = lab.pool(lab.measure("A"), lab.measure("B"))
    again, other = lab.measure("A"), lab.measure("C")
    with pytest.raises(StateError, match=f"in pool {pool}"):
        lab.pool(again, other, batch="L-2")
    assert lab.states(pool, again) == ["for_release", "pooled"]
    lab.measure("B", "fail")
    assert lab.states(pool) == ["recalled"]


def test_a_failed_retest_recalls_the_batch_through_a_retest_of_a_retest(lab):
    batch, other = lab.measure("A"), lab.measure("B")
    first = lab.retest(batch, "hold")
    assert lab.states(batch, first) == ["held", "test_only"]
    second = lab.retest(first, "pass")
    assert lab.states(batch) == ["for_release"]
    failed, passed = lab.retest(second, "fail"), lab.retest(batch, "pass")
    assert lab.states(batch, other) == ["recalled", "for_release"]
    assert [row.sample for row in lab.store.search(retest_of=batch)] == [
        passed,
        failed,
        second,
        first,
    ]
    label = words(label_pdf(lab.station.label(batch)))
    assert f"RECALLED. Its retest, sample {failed}, failed" in label and "Passed" not in label
    with pytest.raises(InputError, match="not for release"):
        lab.pool(batch, other)
    lab.station.reopen(first, "a loop")
    with pytest.raises(InputError, match="test itself"):
        lab.station.amend(first, lambda details: details.model_copy(update={"retest_of": failed}))


def test_undoing_a_recalled_pool_does_not_release_its_parts(lab):
    pool = lab.pool(lab.measure("A"), lab.measure("B"))
    lab.retest(pool, "fail")
    lab.station.unpool(pool, "to sell the parts")
    assert lab.states(1, 2) == ["recalled", "recalled"]


def test_a_retest_of_another_animals_sample_is_questioned(lab):
    sample = lab.station.start(Details(animal="B", protocol="typed", retest_of=lab.measure("A")))
    assert "retest of sample 1, which is of A" in lab.station.consequences(sample)[0]


def test_straws_that_are_not_entered_as_a_retest_are_questioned_and_supersede_nothing(lab):
    batch = lab.measure("A", batch="L-7")
    details = Details(animal="A", protocol="bull-thawed", state="thawed", batch="l-7")
    lab.station.enter(sample := lab.station.start(details), Entries(**entries("fail")))
    (told,) = lab.station.consequences(sample)
    lab.station.finish(sample)
    assert "as a retest" in told and lab.states(batch) == ["for_release"]


def test_a_correction_days_later_marks_the_old_papers_and_keeps_the_day(lab):
    lab.station.set_clock(MORNING.replace(hour=23, minute=59))
    sample = lab.station.start(Details(animal="A", protocol="typed", volume_ml=4))
    lab.station.enter(sample, Entries(**entries()))
    lab.station.set_clock(MORNING + timedelta(days=1))
    lab.station.finish(sample)
    lab.station.set_clock(MORNING + timedelta(days=3))
    lab.station.reopen(sample, "the volume was wrong")
    lab.restart()
    assert "UNDER CORRECTION" in words(label_pdf(lab.station.label(sample)))
    lab.station.amend(sample, lambda details: details.model_copy(update={"volume_ml": 2}))
    lab.station.finish(sample)
    old = sheet(lab.store.get(sample, 1))
    assert "SUPERSEDED DO NOT RELEASE" in old and "PASS" not in old
    assert "2031-05-04 23:59" in words(label_pdf(lab.station.label(sample)))
    lab.deliver()
    tables = {day: [row["doses"] for row in rows] for day, rows in lab.tables().items()}
    assert tables == {"2031-05-04": ["100"]}


def test_a_pool_is_as_old_as_its_oldest_part(lab):
    first = lab.measure("A")
    lab.station.set_clock(MORNING + timedelta(days=1))
    pool = lab.pool(first, lab.measure("B"))
    assert [record.sample for record in lab.store.day(MORNING.date())] == [first, pool]
    found = lab.store.search(first_day=MORNING.date() + timedelta(1), last_day=None)
    assert [row.sample for row in found] == [2]


def test_the_log_is_read_from_any_cursor(lab):
    lab.measure("A"), lab.measure("A")
    lab.restart()
    changes = lab.store.standings.since(0)
    told = [(change.sample, change.standing.state) for change in changes]
    assert told == [(1, "for_release"), (1, "superseded"), (2, "for_release")]
    assert lab.store.standings.since(changes[0].cursor, 1) == changes[1:2]


def test_a_cooled_ejaculate_is_superseded_by_a_measurement_that_makes_no_dose(lab):
    first = lab.measure("A", state="cooled")
    again = lab.measure("A", "fail", state="cooled", volume_ml=None)
    assert lab.states(first, again) == ["superseded", "failed"]


def test_a_pool_that_is_measured_under_its_name_makes_no_doses_again(lab):
    pool = lab.pool(lab.measure("A"), lab.measure("B"))
    lab.retest(pool, "pass")
    with pytest.raises(InputError, match=f"name of pool {pool}"):
        lab.measure("l-1", by_host=True)
    sample = lab.station.start(Details(animal="C", protocol="typed"))
    with pytest.raises(InputError, match=f"name of pool {pool}"):
        lab.station.amend(sample, lambda details: details.model_copy(update={"animal": "L-1"}))
    lab.station.cancel(sample)
    namesake = lab.station.pool([lab.measure(a) for a in "DE"], Details(animal="L-1", batch="L-2"))
    assert lab.states(namesake.sample, lab.measure("L-1", ejaculate="1")) == ["for_release"] * 2


def test_a_sire_whose_pool_has_his_name_is_measured_again(lab):
    lab.pool(*(lab.measure("A", ejaculate=name) for name in "12"), batch="A")
    lab.station.set_clock(MORNING + timedelta(days=1))
    assert lab.states(lab.measure("A")) == ["for_release"]


def test_straws_of_a_batch_make_no_doses_again(lab):
    batch = lab.measure("A", batch="L-7")
    lab.station.set_clock(MORNING + timedelta(days=30))
    with pytest.raises(InputError, match=f"made into doses as sample {batch}"):
        lab.measure("A", state="thawed", batch="l-7")
    assert lab.states(lab.measure("B", state="cooled", batch="L-7")) == ["for_release"]

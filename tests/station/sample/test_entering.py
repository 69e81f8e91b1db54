from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.station.assays.test_assays import BOAR, bench
from vetcasa.core.errors import StateError
from vetcasa.results.entered import Entries
from vetcasa.serial_link.verbs import command_from


def test_what_is_not_named_stays():
    kept = Entries(
        concentration_m_per_ml=300,
        concentration_source="photometer",
        exam={"owner": "Hill", "age_months": 20},
    )
    assert kept.merged(Entries()) == kept
    assert kept.merged(Entries(concentration_m_per_ml=310)).concentration_source == ""
    changed = kept.merged(Entries(exam={"age_months": None, "scrotal_cm": 34}))
    assert changed.exam.model_dump(exclude_defaults=True) == {"owner": "Hill", "scrotal_cm": 34}
    assert changed.concentration_source == "photometer"


def test_the_screen_and_the_host_never_erase_each_other(tmp_path):
    with bench(tmp_path) as (station, _), ThreadPoolExecutor(4) as threads:
        sample = station.start(BOAR)

        def send(verb, **content):
            command = command_from(verb, {"sample": sample, **content})
            return threads.submit(command.run, station, f"{verb} {content}")

        for turn in range(1, 21):
            for job in (
                threads.submit(station.enter, sample, Entries(tally={"normal": turn})),
                send("ENTER", concentration_m_per_ml=100 + turn),
                send("AMEND", volume_ml=turn),
                send("AMEND", note=str(turn)),
            ):
                job.result()
            record = station.draft()
            assert record.entries == Entries(
                tally={"normal": turn}, concentration_m_per_ml=100 + turn
            )
            assert (record.details.volume_ml, record.details.note) == (turn, str(turn))


def test_a_sample_that_is_not_open_is_refused_in_the_same_words(tmp_path):
    with bench(tmp_path) as (station, assays):
        other = station.start(BOAR) + 1
        for call in (
            lambda: station.enter(other, Entries()),
            lambda: station.open_record(other),
            lambda: assays.capture(other, "heads"),
            lambda: command_from("AMEND", {"sample": other}).run(station, "key"),
        ):
            with pytest.raises(StateError, match="sample 2: is not open; sample 1 is"):
                call()

"""A backup from version 0.1.0 must always restore whole. Never make that file again.

Its fields and stills are simulated, and its species, bison, is the laboratory's own. Sample 1 has
stills and a second revision, 2 a typed count, 3 is their pool and 4 its retest. Sample 5 has one
field twice and an implausible dilution, 6 is too dilute, and 7 is still open.
"""

import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.station.benches import analyzer
from vetcasa.reporting.sheet import sample_pdf
from vetcasa.station.assays.training_sets import training_zip
from vetcasa.store.backup import restore

BACKUP = Path(__file__).with_name("released-0.1.0.zip")


@pytest.fixture
def station(tmp_path):
    assert restore(BACKUP, tmp_path) == 6
    with analyzer(tmp_path, scales=[], analyzer="VC-1") as running:
        yield running.station


def holds(now, then):
    """Whether all that was stored is still there. Keys may have been added."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_revision_is_as_it_was_delivered(station):
    with zipfile.ZipFile(BACKUP) as archive:
        files = [json.loads(archive.read(n)) for n in archive.namelist() if n.endswith(".json")]
    assert len(files) == 7
    for then in files:
        record = station.store.get(then["sample"], then["revision"])
        assert holds(record.model_dump(mode="json"), then)
        assert sample_pdf(record, lab_name="").startswith(b"%PDF")
    assert [station.store.pool_of(sample) for sample in (1, 2, 5)] == [3, 3, None]
    assert [found.sample for found in station.store.search(retest_of=3)] == [4]


def test_the_stills_and_their_labels(station):
    assays = station.assays
    gallery = assays.gallery(1, "heads")
    assert (gallery.stills, gallery.waiting, gallery.stain) == ((1, 2), 0, "Coomassie")
    assert gallery.values["normal_forms_pct"].value == 87.5
    assert assays.gallery(1, "acrosome").waiting > 0
    assert assays.picture(1, "heads", 2).startswith(b"\xff\xd8")
    names = zipfile.ZipFile(io.BytesIO(training_zip(assays.taught_crops()))).namelist()
    assert sum(name.endswith(".png") for name in names) == len(gallery.cells) == 16


def test_the_open_sample_goes_on_and_the_others_can_be_revised(station):
    record = station.finish(7)
    assert [field.left_out for field in record.fields] == [None, "bubble"]
    assert record.values["concentration_m_per_ml"].value == 675.8
    assert record.values["head_length_um"].value == 9.03
    for sample in (4, 6):
        station.reopen(sample, "check")
        before, after = station.store.get(sample), station.finish(sample)
        assert after.revision > before.revision and after.values == before.values
        assert (after.verdict, after.doses) == (before.verdict, before.doses)


def test_old_records_gain_their_profiles_and_the_status_of_their_doses(station):
    records = [station.store.get(sample) for sample in (1, 2, 5, 6)]
    assert [record.doses.status for record in records] == [
        "made",
        "made",
        "incomplete",
        "too_dilute",
    ]
    assert [record.species and record.species.name for record in records] == ["bison", None] * 2
    assert records[0].chamber.name == "plain-20"


def test_a_revision_counts_a_repeated_field_once_and_holds_one_concentration(station):
    station.cancel(7)
    station.reopen(5, "check")
    record = station.finish(5)
    assert [field.number for field in record.counted_fields] == [1, 2]
    assert record.result.concentration_m_per_ml is None
    assert record.values["concentration_m_per_ml"].value is None

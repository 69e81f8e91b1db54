import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest

from tests.release.records import protocol
from tests.waiting import PATIENCE_S
from vetcasa.capture.cameras import CameraInfo
from vetcasa.core.errors import InputError
from vetcasa.profiles import Chamber, Gate, load_chamber, parse_dilution
from vetcasa.station.setup.setup import Setup
from vetcasa.station.setup.typed_time import parse_time
from vetcasa.store import Store

CAMERA = CameraInfo("cam-1", "640x480", 640, 480, 60, None, None, True)


@pytest.fixture
def journal(tmp_path):
    with Store(tmp_path) as store:
        yield store.journal


def test_a_saved_profile_overlays_the_built_in_one_and_each_change_is_recorded(journal):
    setup = Setup(journal)
    setup.save(Chamber(name="leja-20", depth_um=20.5, correction_factor=1.3), "op-1", "Lot 7")
    setup.save(Chamber(name="leja-20", depth_um=20.5, correction_factor=1.2), "op-2")
    setup = Setup(journal)
    assert setup.chamber(" LEJA-20").correction_factor == 1.2
    setup.remove("chamber", "leja-20", "op-3")
    assert setup.chamber("leja-20") == load_chamber("leja-20")
    assert [(change.operator, change.lines) for change in setup.changes()] == [
        ("op-3", ("Depth: 20.5 → 20.0", "Correction factor: 1.2 → 1.3")),
        ("op-2", ("Correction factor: 1.3 → 1.2",)),
        ("op-1", ("Depth: 20.0 → 20.5", "Lot 7")),
    ]


def test_limits_are_starting_values_until_they_are_changed(journal):
    setup = Setup(journal)
    assert setup.save(protocol(name="boar", chamber="Leja-20")).starting_values
    own = setup.save(protocol(limits={"total_motility_pct": {"minimum": 75, "hold_margin": 10}}))
    assert not own.starting_values and setup.protocol("boar") == own
    assert "Limits, Total motility, At least: 70.0 → 75.0" in setup.changes()[0].lines


def test_names_must_exist_and_are_never_paths(journal, tmp_path):
    setup = Setup(journal)
    (tmp_path / "own.toml").write_text('name = "own"\ndepth_um = 20\ncorrection_factor = 1')
    with pytest.raises(InputError, match="is not set up"):
        setup.chamber(str(tmp_path / "own.toml"))
    with pytest.raises(InputError, match="is not set up"):
        setup.save(protocol(chamber="Own"))
    setup.save(Chamber(name="Own", depth_um=20, correction_factor=1))
    setup.save(protocol(chamber="own"))
    assert "Own" in setup.chamber_names()
    with pytest.raises(InputError, match="used by the protocol boar"):
        setup.remove("chamber", "own")


def test_a_scale_belongs_to_one_camera_mode_and_objective(journal):
    Setup(journal).set_scale(CAMERA, "10x", 0.98, "op-1")
    setup = Setup(journal)
    assert setup.scale(replace(CAMERA, fps=100), "10X") == 0.98
    assert setup.scale(CAMERA, "20x") is None
    for other in (replace(CAMERA, identity="cam-2"), replace(CAMERA, mode="1280x960")):
        assert (setup.scale(other, "10x"), setup.objectives(other)) == (None, {})
    setup.set_scale(CAMERA, "10x", 1.01)
    assert setup.objectives(CAMERA) == {"10x": 1.01}
    assert (setup.changes()[0].name, setup.changes()[0].lines) == (
        "10x",
        ("µm per pixel: 0.98 → 1.01",),
    )
    for wrong in (0, 100, float("nan")):
        with pytest.raises(InputError):
            setup.set_scale(CAMERA, "10x", wrong)


def test_an_editor_replaces_only_the_profile_that_it_was_opened_on(journal):
    setup = Setup(journal)
    opened = setup.chamber("plain-20")
    seen, deeper = opened.model_dump(), opened.model_copy(update={"depth_um": 21.0})
    for _ in range(2):  # a request that is sent again
        setup.save_edited(deeper, seen)
    for change, cause in (({"depth_um": 19.0}, "elsewhere"), ({"name": "LEJA-20"}, "exists")):
        with pytest.raises(InputError, match=cause):
            setup.save_edited(opened.model_copy(update=change), seen)
    assert [setup.chamber(name) for name in ("plain-20", "leja-20")] == [
        deeper,
        load_chamber("leja-20"),
    ]


def test_medium_cannot_be_set_above_rapid(journal):
    setup = Setup(journal)
    for name in setup.species_names():
        setup.save(setup.species(name))
    gates = {"medium": Gate(vap_um_s=90), "rapid": Gate(vap_um_s=80)}
    with pytest.raises(InputError, match="Medium needs VAP 90, above the 80 of Rapid"):
        setup.save(setup.species("bull").model_copy(update=gates))


def test_a_mistyped_objective_is_removed_on_record(journal):
    setup = Setup(journal)
    for objective in ("10x", "1Ox"):
        setup.set_scale(CAMERA, objective, 1)
    setup.remove_scale(CAMERA, "1ox", "op-1")
    assert Setup(journal).objectives(CAMERA) == {"10x": 1}
    assert (setup.changes()[0].name, setup.changes()[0].lines) == ("1Ox", ("removed",))


def test_times_and_dilutions_are_read_as_people_type_them():
    today = date(2030, 1, 2)
    for typed, meant in {
        "8:00": "2030-01-02T08:00:00",
        "2031-3-4 8:05": "2031-03-04T08:05:00",
        "2031-03-04T18:05:09-03:30": "2031-03-04T18:05:09-03:30",
    }.items():
        assert parse_time(typed, today).isoformat() == meant
    for typed in ("25:00", "01/02/2030 8:00", "8", "2030-02-30 8:00"):
        with pytest.raises(InputError, match="write 8:00"):
            parse_time(typed, today)
    assert parse_dilution("1+2,5").factor == 3.5
    with pytest.raises(InputError, match="thousands"):
        parse_dilution("1+1,000")


def test_setting_the_clock_is_a_change_too(journal):
    journal.add("clock", "clock", {"from": "1970-01-01", "to": "2026-03-04"}, "op-1")
    (change,) = Setup(journal).changes()
    assert (change.kind, change.lines) == ("clock", ("1970-01-01 → 2026-03-04",))


def test_reading_never_waits_for_a_save_that_waits_for_the_store(tmp_path, monkeypatch):
    """A sample's start looks names up while it holds the database."""
    with Store(tmp_path) as store, ThreadPoolExecutor(2) as threads:
        setup, saving, add = Setup(store.journal), threading.Event(), store.journal.add
        monkeypatch.setattr(store.journal, "add", lambda *entry: saving.set() or add(*entry))
        with store.database.transaction():
            threads.submit(setup.set_scale, CAMERA, "10x", 1)
            assert saving.wait(PATIENCE_S)
            read = threads.submit(lambda: (setup.protocol_names(), setup.objectives(CAMERA)))
            assert "boar" in read.result(PATIENCE_S)[0]

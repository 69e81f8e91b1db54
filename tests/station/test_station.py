import io
import threading
import zipfile
from datetime import datetime, timezone

import pytest

import vetcasa
from tests.station.benches import QUICK, analyzer, clips, codes, started, with_fields
from tests.waiting import until
from vetcasa.core.errors import BusyError, InputError, StateError, UnavailableError
from vetcasa.core.results import Method
from vetcasa.formats.labels import read_labels
from vetcasa.profiles import Protocol
from vetcasa.results.entered import Details, Entries, Mark
from vetcasa.station.sample import analysing


@pytest.fixture
def station(tmp_path):
    with analyzer(tmp_path / "data") as running:
        yield running.station


def test_a_captured_sample_reads_as_its_clips_do_from_files(station):
    record = station.finish(with_fields(station, 2, stage_c=37))
    direct = vetcasa.analyze(
        clips(), species="bull", um_per_px=1, chamber="plain-20", dilution="1+9"
    )
    for name in ("frames", "cells_per_frame", "total_motility_pct", "concentration_m_per_ml"):
        assert getattr(record.result, name) == pytest.approx(getattr(direct, name), rel=1e-3)
    first, second = record.fields
    assert (first.stage_c, first.camera["objective"], first.um_per_px) == (37, "10x", 1)
    assert first.since_loading_s < second.since_loading_s
    assert station.store.get(record.sample) == record and station.status().state == "idle"


def test_an_open_sample_and_its_keys_survive_a_restart(tmp_path):
    with analyzer(tmp_path) as first:
        sample = started(first.station, key="start")
        answers = [first.station.capture(sample, key="one") for _ in range(2)]
        assert [answer.result(60) for answer in answers] == [1, 1]
        before = first.station.draft()
    with analyzer(tmp_path) as second:
        station = second.station
        assert station.draft() == before and len(before.fields) == 1
        assert started(station, key="start") == sample
        assert station.capture(sample, key="one").result(0) == 1
        station.capture(sample).result(60)
        record = station.finish(sample, key="end")
        assert record.fields[1].since_loading_s is None
        assert station.finish(sample, key="end") == record
        assert started(station) == sample + 1


def test_a_client_that_has_fallen_behind_cannot_touch_the_next_sample(station):
    old = started(station)
    with pytest.raises(StateError, match="still open"):
        started(station)
    with pytest.raises(StateError, match="is empty"):
        station.finish(old)
    station.capture(old)
    station.cancel(old, "wrong slide")
    new = started(station, animal="B2")
    for call in (station.capture, station.finish, station.cancel, station.loaded):
        with pytest.raises(StateError, match=f"sample {new} is"):
            call(old)
    assert new != old and station.draft().fields == () and station.status().problems == ()


def test_finishing_waits_for_the_field_that_is_being_filmed(station):
    sample = started(station)
    station.capture(sample)
    with pytest.raises(BusyError):
        station.capture(sample)
    assert station.finish(sample).result.frames == 25


def test_a_field_seen_twice_counts_once_and_is_flagged_until_one_is_dropped(station):
    sample = with_fields(station, 3)
    assert [field.field for field in station.draft().result.fields] == [1, 2]
    assert {field for code, field in codes(station.draft()) if code == "same_field"} == {3}
    with pytest.raises(InputError, match="reason"):
        station.leave_out(sample, 1, " ")
    station.leave_out(sample, 1, "bubble")
    draft = station.draft()
    assert ("same_field", 3) not in codes(draft) and draft.fields[0].left_out == "bubble"
    assert [field.field for field in draft.result.fields] == [2, 3]
    station.leave_out(sample, 1, None)
    assert station.status().fields == 2


def test_marks_change_the_count_and_export_as_labels(station, tmp_path):
    sample = with_fields(station)
    before, field = station.draft().result, station.review.field(sample, 1)
    window = next(w for w in field.motility.windows if w["frames"] == field.motility.frames)
    false, missed = Mark(kind="false", track=int(window["track"])), Mark(kind="missed", x=9, y=9)
    for marks, change in (([false], -1), ([missed, missed], 1), ([], 0), ([false, missed], 0)):
        station.mark(sample, 1, marks)
        assert station.draft().result.cells_per_frame == pytest.approx(
            before.cells_per_frame + change, abs=0.01
        )
    for bad in (Mark(kind="false", track=10**6), Mark(kind="missed", x=300, y=9)):
        with pytest.raises(InputError):
            station.mark(sample, 1, [bad])
    assert ("corrected", 1) in codes(station.finish(sample))
    zipfile.ZipFile(io.BytesIO(station.review.export_labels(sample))).extractall(tmp_path / "set")
    (picture,) = read_labels(tmp_path / "set")
    assert len(picture.labels) == (field.observation.tracks.points["frame"] == 0).sum()
    assert picture.labels[-1].xywh[:2] == pytest.approx((9 / 256, 9 / 192), abs=1e-5)


def test_a_revision_leaves_the_earlier_ones_as_they_were(station):
    first = station.finish(sample := with_fields(station))
    assert station.reanalyse(sample, "check").result == first.result
    station.setup.save(station.setup.chamber("plain-20").model_copy(update={"depth_um": 10.0}))
    station.reopen(sample, "photometer")
    station.capture(sample).result(60)
    station.cancel(sample)
    station.reopen(sample, "photometer")
    station.enter(sample, Entries(concentration_m_per_ml=500))
    third = station.finish(sample)
    assert third.result == first.result and third.values["concentration_m_per_ml"].value == 500
    fourth = station.reanalyse(sample, "the chamber was wrong")
    doubled = pytest.approx(2 * first.result.concentration_m_per_ml, rel=1e-4)
    assert (fourth.revision, fourth.result.concentration_m_per_ml) == (4, doubled)
    assert station.store.get(sample, 1).with_standing(first.standing) == first
    assert station.store.get(sample).with_standing(None) == fourth.with_standing(None)


def test_a_change_in_the_set_up_does_not_reach_the_open_sample(station):
    sample = with_fields(station)
    before = station.draft()
    station.setup.save(station.setup.chamber("plain-20").model_copy(update={"depth_um": 10.0}))
    station.amend(sample, before.details.model_copy(update={"dilution": "1+19"}))
    doubled = pytest.approx(2 * before.result.concentration_m_per_ml, rel=1e-4)
    assert station.draft().result.concentration_m_per_ml == doubled
    with pytest.raises(StateError, match="species bull"):
        station.amend(sample, Details(animal="B1", species="boar"))
    with pytest.raises(InputError, match="is for bull"):
        station.amend(sample, Details(animal="B1", species="boar", protocol="quick"))


def test_a_scale_is_never_borrowed(tmp_path):
    scales = [
        {"objective": "10x", "um_per_px": 1, "camera": "another"},
        {"objective": "20x", "um_per_px": 0.5, "mode": "640x480"},
    ]
    with analyzer(tmp_path, scales=scales) as running:
        station = running.station
        sample = started(station, objective="10x")
        with pytest.raises(InputError, match="has no scale"):
            station.capture(sample)
        for objective in ("4x", "10x"):
            station.setup.set_scale(station.camera_info(), objective, 1.25)
        assert station.scale("10X")[1] == 1.25
        with pytest.raises(InputError, match="not named"):
            station.scale()


def test_a_calibration_outlasts_the_configured_scale_until_that_changes(tmp_path):
    for configured, expected in ((1, 1), (1, 1.1), (2, 2)):
        with analyzer(tmp_path, scales=[{"objective": "10x", "um_per_px": configured}]) as running:
            station = running.station
            assert station.camera.wait_connected(30) and station.scale() == ("10x", expected)
            station.setup.set_scale(station.camera_info(), "10x", 1.1)


def test_the_oldest_footage_goes_first_and_results_stay(tmp_path):
    with analyzer(tmp_path, footage_gb=0.0015) as running:
        station = running.station
        records = [station.finish(with_fields(station)) for _ in range(4)]
        assert sum(path.stat().st_size for path in tmp_path.glob("footage/*/*/*")) <= 1.5e6
        assert station.review.picture(4)[:2] == b"\xff\xd8" and station.review.picture(1) is None
        with pytest.raises(InputError, match="not kept"):
            station.reanalyse(1, "check")
        station.reopen(1, "a note")
        assert station.finish(1).result == records[0].result


def test_a_clip_that_cannot_be_written_does_not_cost_the_field(station, monkeypatch):
    def fail(path, *_):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(analysing.lossless, "write_lossless", fail)
    assert station.finish(with_fields(station)).result.frames == 25
    assert any("No space left" in problem for problem in station.status().problems)
    assert not list(station.store.folder.rglob("clip*"))


def test_a_failed_write_leaves_the_sample_as_it_was(station):
    sample = with_fields(station)
    station.store.database.rows("PRAGMA query_only = ON")
    with pytest.raises(UnavailableError):
        station.finish(sample, key="end")
    station.store.database.rows("PRAGMA query_only = OFF")
    assert station.finish(sample, key="end").revision == 1


def test_an_ejaculate_goes_into_one_pool_only(station):
    dose = {"cells_millions": 20, "volume_ml": 0.25, "counts": "all"}
    rules = {"name": "all", "dose": dose, "limits": {"volume_ml": {"minimum": 1}}}
    station.setup.save(Protocol.model_validate(QUICK.model_dump() | rules))
    for ejaculate in "123":
        sample = started(station, protocol="all", ejaculate=ejaculate, volume_ml=4)
        station.enter(sample, Entries(concentration_m_per_ml=1000))
        station.finish(sample)
    pool = station.pool([1, 2], Details(animal="pool", batch="P1"), key="pool")
    assert (pool.sample, pool.doses.count) == (4, 400)
    assert station.pool([1, 2], Details(animal="pool"), key="pool") == pool
    with pytest.raises(StateError, match="in pool 4"):
        station.pool([2, 3], Details(animal="pool"))
    with pytest.raises(StateError, match="pool"):
        station.reopen(1, "edit")


def test_the_clock_is_set_once_and_on_record(station):
    moment = datetime(2031, 5, 6, 7, 8, tzinfo=timezone.utc)
    station.set_clock(moment, "op-1", key="clock")
    station.set_clock(moment.replace(year=2030), key="clock")
    assert station.status().now.year == 2031 and station.status().clock == "ok"
    assert [change.operator for change in station.setup.changes() if change.kind == "clock"] == [
        "op-1"
    ]


def test_the_heartbeat_stops_while_an_analysis_hangs(station, monkeypatch):
    go_on, real = threading.Event(), analysing.observe_clip
    monkeypatch.setattr(analysing, "observe_clip", lambda *a: go_on.wait(60) and real(*a))
    assert station.heartbeat < station.heartbeat
    answer = station.capture(started(station))
    until(lambda: station.status().state == "analysing")
    stuck = station.heartbeat
    assert station.heartbeat == stuck
    go_on.set()
    assert answer.result(60) == 1 and station.heartbeat > stuck


def test_the_heartbeat_stops_when_even_a_first_field_hangs_on_tensorrt(tmp_path, monkeypatch):
    go_on, real = threading.Semaphore(0), analysing.observe_clip
    monkeypatch.setattr(
        analysing, "observe_clip", lambda *a: go_on.acquire(timeout=60) and real(*a)
    )
    monkeypatch.setattr(analysing, "method_of", lambda *_: Method(backend="tensorrt"))
    with analyzer(tmp_path) as running:
        station, beats = running.station, []
        sample = started(station)
        for _ in range(2):
            answer = station.capture(sample)
            until(lambda: station.status().state == "analysing")
            beats.append(station.heartbeat < station.heartbeat)
            go_on.release()
            answer.result(60)
    assert beats == [False, False]


def test_a_loading_that_is_repeated_after_a_restart_does_not_start_the_timer(tmp_path):
    with analyzer(tmp_path) as running:
        running.station.loaded(sample := started(running.station), key="once")
        assert running.station.status().since_loading_s is not None
    with analyzer(tmp_path) as running:
        running.station.loaded(sample, key="once")
        assert running.station.status().since_loading_s is None


def test_a_field_that_the_buffer_cannot_hold_is_refused_when_it_is_saved(tmp_path):
    camera = {"kind": "replay", "files": clips(), "buffer_mb": 16}
    with analyzer(tmp_path, camera=camera) as running:
        assert running.station.camera.wait_connected(30)
        with pytest.raises(InputError, match="raise buffer_mb"):
            running.station.setup.save(QUICK.model_copy(update={"field_s": 10}))
        assert "quick" not in running.station.setup.protocol_names()

from datetime import timedelta
from types import SimpleNamespace

import pytest
from pytest import approx

from vetcasa.capture.cameras import CameraSettings, LiveCamera
from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame
from vetcasa.pipeline.networks import open_networks
from vetcasa.profiles import Chamber, Gate
from vetcasa.results.entered import Details
from vetcasa.simulation.targets import render_beads
from vetcasa.station import Station, StationSettings
from vetcasa.station.checks.daily_check import DailyCheck
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store, clock

BEADS_M_PER_ML = 35
BEADS_IN_VIEW = 215
"""That concentration in 640 by 480 by 20 µm."""


def test_a_clip_repeats_exactly_until_a_cut_off_changes(tmp_path, monkeypatch):
    filming = CameraSettings(kind="simulator", size=(320, 240), cells=40, seed=1, slides=1)
    settings = StationSettings(scales=[{"objective": "10x", "um_per_px": 1}])
    with (
        Store(tmp_path) as store,
        LiveCamera(filming) as camera,
        open_networks() as networks,
        Station(settings, store, camera, networks) as station,
    ):
        assert camera.wait_connected(120)
        sample = station.start(Details(animal="A", species="bull"))
        station.capture(sample).result(120)
        record = station.finish(sample)
        check = station.daily_check
        targets = check.add_clip("clip 1", sample).targets
        assert targets["total_motility_pct"] == record.values["total_motility_pct"].value
        assert check.due() == ["clip 1"]

        run = check.run("clip 1", operator="op-1")
        assert {reading.name: reading.value for reading in run.readings} == targets
        assert (run.passed, check.due(), check.problem()) == (True, [], None)

        bull = station.setup.species("bull")
        station.setup.save(bull.model_copy(update={"progressive": Gate(vap_um_s=200)}))
        missed = [r.name for r in check.run("clip 1").readings if not r.passed]
        assert missed == ["progressive_motility_pct"]
        assert [run.passed for run in station.daily_check.trend("clip 1")] == [True, False]
        assert check.due() == ["clip 1"] and "clip 1" in check.problem()

        with pytest.raises(InputError, match="not another model's"):
            check.take_baseline("clip 1")
        monkeypatch.setattr(DailyCheck, "_model", "another")
        assert check.outdated() == ["clip 1"] and "new baseline" in check.run("clip 1").note
        assert check.take_baseline("clip 1", "op-1").targets["progressive_motility_pct"] < 5
        assert (check.outdated(), check.problem(), check.due()) == ([], None, ["clip 1"])
        assert check.run("clip 1").passed

        check.remove("clip 1")
        assert (check.references(), check.problem()) == ([], None)
        assert not any((tmp_path / "references").iterdir())


@pytest.fixture
def bench(tmp_path):
    """A station whose camera shows whatever `view` holds."""
    with Store(tmp_path) as store:
        bench = SimpleNamespace(store=store, setup=Setup(store.journal), um_per_px=1)
        bench.scale = lambda _: ("10x", bench.um_per_px)
        bench.camera = SimpleNamespace(latest=lambda timeout_s: Frame(0, 0, bench.view))
        bench.check = DailyCheck(store, bench.setup, bench, None, None)
        bench.check.add_beads("lot 4", BEADS_M_PER_ML, "plain-20")
        yield bench


def count(bench, seed, beads=BEADS_IN_VIEW):
    bench.view = render_beads(beads, seed=seed)
    return bench.check.run("lot 4")


def test_beads_are_counted_until_there_are_enough(bench):
    runs = [count(bench, seed) for seed in range(4)]
    assert [run.passed for run in runs] == [None, None, None, True]
    assert runs[-1].readings[0].value == approx(BEADS_M_PER_ML, rel=0.02)
    assert bench.check.trend("lot 4") == runs[-1:]
    assert bench.check.due() == []
    bench.store.clock.set(runs[-1].at + timedelta(days=1))
    assert bench.check.due() == ["lot 4"]
    assert count(bench, 0).passed is None


def test_a_check_stays_due_while_the_clock_cannot_tell_the_day(bench, monkeypatch):
    monkeypatch.setattr(clock, "system_s", lambda: 40_000)
    assert [count(bench, seed).passed for seed in range(4)][-1]
    assert bench.check.due() == ["lot 4"]


def test_a_reference_has_none_of_the_runs_of_an_earlier_one_of_its_name(bench):
    assert [count(bench, seed).passed for seed in range(4)][-1]
    bench.check.remove("lot 4")
    bench.check.add_beads("lot 4", 70, "plain-20")
    assert (bench.check.due(), bench.check.trend("lot 4")) == (["lot 4"], [])


def test_a_chamber_that_a_check_uses_is_not_removed(bench):
    bench.setup.save(Chamber(name="own", depth_um=12, correction_factor=1))
    bench.check.add_beads("lot 5", 35, "own")
    with pytest.raises(InputError, match="used by the daily check lot 5"):
        bench.setup.remove("chamber", "own")


def test_beads_catch_a_wrong_scale(bench):
    bench.um_per_px = 1.1
    assert [count(bench, seed).passed for seed in range(4)][-1] is False


def test_neither_the_same_field_nor_an_empty_one_counts(bench):
    count(bench, 0)
    with pytest.raises(InputError, match="move the stage"):
        count(bench, 0)
    with pytest.raises(InputError, match="no beads"):
        count(bench, 1, beads=0)


@pytest.mark.parametrize(
    "arguments",
    [("lot 4", 35, "plain-20"), ("b", 35e6, "plain-20"), ("b", 35, "x"), (" ", 35, "plain-20")],
)
def test_bad_references_are_refused(bench, arguments):
    with pytest.raises(InputError):
        bench.check.add_beads(*arguments)

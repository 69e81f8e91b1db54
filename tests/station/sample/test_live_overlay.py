import threading

import numpy as np

from tests.station.benches import analyzer, started
from tests.waiting import until
from vetcasa.profiles import load_species
from vetcasa.simulation.close_ups import CloseUp


def test_it_says_why_there_are_no_marks(tmp_path):
    with analyzer(tmp_path) as running:
        marker = running.station.live_overlay
        assert "No sample is open" in marker.newest().reason
        started(running.station)
        assert "magnification is too low" in marker.newest().reason


def test_a_close_view_is_marked_and_its_field_keeps_its_verdicts(tmp_path):
    shares = {"abnormal_share": 0, "vacuole_share": 0, "motile_fraction": 1}
    slide = CloseUp(
        np.random.default_rng(10), load_species("bull"), (640, 480), 0.35, cells=20, **shares
    )
    slide.filmed(1.2, 30).write_video(tmp_path / "close.mp4")
    bench = {
        "camera": {"kind": "replay", "files": [tmp_path / "close.mp4"]},
        "scales": [{"objective": "40x", "um_per_px": 0.35}],
    }
    with analyzer(tmp_path / "data", **bench) as running:
        station, marker = running.station, running.station.live_overlay
        sample = started(station)
        for cell in until(lambda: marker.newest().cells):
            assert 0 <= cell["x"] < 640 and 0 <= cell["y"] < 480
        marker.close()
        assert "overlay" not in [thread.name for thread in threading.enumerate()]

        station.capture(sample).result(60)
        record = station.finish(sample)
        assert record.result.proposed_morphology.tracks["normal"] > 0
        assert "normal_heads_pct" not in record.values
        station.reopen(sample, "to read it from the store")
        assert station.draft().result.proposed_morphology == record.result.proposed_morphology

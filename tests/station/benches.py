"""A whole analyzer in this process, on two small replayed fields."""

import functools
import tempfile
from pathlib import Path

from vetcasa.profiles import Protocol
from vetcasa.results.entered import Details
from vetcasa.service.configuration import Configuration
from vetcasa.service.running import running
from vetcasa.simulation import simulate_field

QUICK = Protocol(name="quick", species="bull", chamber="plain-20", dilution="1+9", field_s=0.5)


@functools.cache
def _filmed():
    folder = tempfile.TemporaryDirectory()
    for seed in (1, 2):
        field = simulate_field(
            cells=30, motile_fraction=0.6, duration_s=0.5, fps=50, size_px=(256, 192), seed=seed
        )
        field.write_video(Path(folder.name, f"field-{seed}.mp4"))
    return folder


def clips():
    return sorted(Path(_filmed().name).iterdir())


def analyzer(data_dir, **changes):
    known = {
        "camera": {"kind": "replay", "files": clips()},
        "scales": [{"objective": "10x", "um_per_px": 1}],
        "screen": {"port": 0},
        "inbox": {"settle_s": 0.1},
    }
    return running(Configuration.model_validate(known | changes), data_dir)


def started(station, key=None, **details):
    assert station.camera.wait_connected(30)
    if "quick" not in station.setup.protocol_names():
        station.setup.save(QUICK)
    return station.start(Details(**{"animal": "B1", "protocol": "quick"} | details), key)


def with_fields(station, count=1, **details):
    sample = started(station, **details)
    for _ in range(count):
        station.capture(sample).result(60)
    return sample


def codes(record):
    return {(notice.code.value, notice.field) for notice in record.warnings}

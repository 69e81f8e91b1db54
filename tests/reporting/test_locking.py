import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import vetcasa
from tests.cli.running import refusal
from tests.station.benches import clips
from vetcasa.reporting.locking import holding_results

SETTINGS = {"species": "bull", "um_per_px": 1}


@pytest.mark.parametrize("first", ["analyze", "batch"])
def test_a_second_run_into_one_folder_is_refused_and_touches_nothing(first, tmp_path, capfd):
    (folder := tmp_path / "clips").mkdir()
    clip, out, refusals = shutil.copy(clips()[0], folder), tmp_path / "out", []

    def second(*_):
        for command in (["analyze", clip, "--overlay"], ["batch", folder]) * (not refusals):
            options = "--species", "bull", "--um-per-px", 1, "--out", out
            with ThreadPoolExecutor(1) as other:
                refusals.append(other.submit(refusal, capfd, *command, *options).result())

    if first == "batch":
        assert not vetcasa.batch(folder, out=out, progress=second, **SETTINGS).samples[0].problem
    else:
        vetcasa.analyze(clip, out=out, progress=second, **SETTINGS)
    assert len(refusals) == 2 and all("another run" in each for each in refusals)
    assert not list(out.rglob("*overlay*"))


def test_a_run_that_writes_nothing_leaves_no_folder_and_may_call_itself(tmp_path):
    with holding_results(out := tmp_path / "a/b"), holding_results(out):
        pass
    assert not any(tmp_path.iterdir())

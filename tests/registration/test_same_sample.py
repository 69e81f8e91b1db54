"""The same cells give the same result however they were filmed. With the shipped model."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import codes, filmed
from tests.registration.filming import FPS, SHAKES, blurred, changed, field, frames_of, moved
from vetcasa.capture import open_clip
from vetcasa.core.notices import CELLS, TOTAL_MOTILITY, withheld_by
from vetcasa.core.records import Frame
from vetcasa.core.tracks import Tracks
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import load_species
from vetcasa.quality.live import indicators
from vetcasa.results import combine_fields
from vetcasa.results.fields.duplicates import same_fields
from vetcasa.simulation import simulate_field

BULL, HUMAN = load_species("bull"), load_species("human")


@pytest.fixture(scope="module")
def measured():
    with open_networks(None, "auto") as networks:
        observer = Observer(networks, head_length_um=BULL.head_length_um, um_per_px=1)
        yield lambda frames, fps=FPS, species=BULL: measure_field(
            observer.clip(frames, source="", fps=fps), species
        )


def result_of(one_field):
    return combine_fields([one_field], BULL)


@pytest.mark.parametrize("shake", SHAKES)
def test_a_shaken_dead_field_is_dead_by_the_lowest_cut_offs(measured, shake):
    frames = frames_of(moved(field(cells=60, motile_fraction=0), SHAKES[shake]))
    assert result_of(measured(frames, species=HUMAN)).total_motility_pct < 2


@pytest.mark.parametrize("shake", ["vibration", "rolling shutter", "hand-held"])
def test_a_shake_changes_no_value(measured, shake):
    def inside(moments):
        return frames_of([(pixels[8:-8, 8:-8], heads) for pixels, heads in moments])

    plain, shaken = (
        result_of(measured(inside(moments))) for moments in (field(), moved(field(), SHAKES[shake]))
    )
    assert shaken.progressive_motility_pct == approx(plain.progressive_motility_pct, abs=3)
    assert shaken.total_motility_pct == approx(plain.total_motility_pct, abs=3)
    for name in ("vcl_um_s", "vsl_um_s"):
        assert shaken.kinematics[name] == approx(plain.kinematics[name], rel=0.03)


def test_a_cell_is_not_counted_while_a_shake_has_it_out_of_view(measured):
    def count(offset):
        moments = moved(field(cells=90, motile_fraction=0), offset)
        frames = frames_of([(pixels[24:-24, 24:-24], heads) for pixels, heads in moments])
        return measured(frames).motility.cells_per_frame

    steady = np.mean([count(lambda i, z, px=px: px + 0 * z) for px in (-9 - 9j, 0, 9 + 9j)])
    assert count(lambda i, z: (11 + 11j) * np.sin(i) + 0 * z) == approx(steady, rel=0.04)


@pytest.mark.parametrize("sharp", [slice(0, 18), slice(12, 30)])
def test_lost_or_found_focus_gives_the_result_of_the_sharp_frames(measured, sharp):
    soft = set(range(FPS)) - set(range(FPS)[sharp])
    whole = result_of(measured(frames_of(changed(field(), blurred, soft))))
    part = result_of(measured(frames_of(field()[sharp])))
    assert whole.cells_per_frame == approx(part.cells_per_frame, rel=0.005)
    assert whole.progressive_motility_pct == approx(part.progressive_motility_pct, abs=0.5)
    assert codes(whole) - codes(part) == {"frames_left_out"}


@pytest.mark.parametrize("soft", [range(7, FPS), range(5, FPS - 2)])
def test_too_few_fit_frames_give_no_number(measured, soft):
    frames = frames_of(changed(field(), blurred, soft))
    assert {CELLS, TOTAL_MOTILITY} <= withheld_by(measured(frames).notices)


def test_a_stage_that_never_stops_gives_no_number(measured):
    swept = measured(frames_of(moved(field(), lambda i, z: 7 * i + 0 * z)))
    assert {CELLS, TOTAL_MOTILITY} <= withheld_by(swept.notices)
    assert any("stage moved" in notice.message for notice in swept.notices)


@pytest.mark.parametrize("source", [{}, {"first_frame": None}])
def test_a_shake_that_is_left_in_the_tracks_withholds_motility(source):
    seen = filmed(simulate_field(motile_fraction=0, fps=FPS), **source)
    points = seen.tracks.points
    points["x"] += 1.5 * np.sin(points["y"] / 60 + 2.6 * points["frame"])
    result = result_of(measure_field(replace(seen, tracks=Tracks(points)), BULL))
    assert "shaking" in codes(result)
    assert result.total_motility_pct is None and result.cells_per_frame


@pytest.mark.parametrize("speed_um_s", [8, 40])
def test_debris_shows_a_flow_where_every_cell_swims(measured, speed_um_s):
    carried = field(motile_fraction=1, debris=1, drift_um_s=(speed_um_s, 0))
    assert measured(frames_of(carried)).motility.drift_um_s == approx(speed_um_s, abs=1.5)


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 200))]
)
def test_no_drift_is_found_where_there_is_none(measured, seed):
    rng = np.random.default_rng(seed)
    fps = int(rng.choice([25, 30, 60]))
    frames = list(
        simulate_field(
            cells=20 * 30 ** rng.random(),
            motile_fraction=rng.choice([0, 0.2, 0.5, 0.8, 0.95, 1, 1]),
            speed_um_s=rng.choice([30, 60, 100, 150]),
            debris=rng.choice([0, 0.2, 0.2, 1]),
            duration_s=0.5 if fps == 60 else 1,
            fps=fps,
            seed=seed,
        ).frames()
    )
    found = measured(frames, fps)
    assert found.motility.drift_um_s == 0
    assert not {"drifting", "shaking"} & codes(result_of(found))
    assert not found.observation.left_out
    run = [frame for frame in frames if frame.time_s <= 0.4][:: round(fps / 30)]
    assert not indicators(run, species=BULL, um_per_px=1).drift.level


def test_a_real_clip_with_stalls_agrees_with_itself(data, measured):
    pictures = [frame.pixels for frame in open_clip(data / "bull/dense", fps=25).frames()]
    turned = [picture[::-1, ::-1] for picture in pictures]
    whole, early, late, again = (
        result_of(measured([Frame(i, i / 25, each) for i, each in enumerate(part)], 25))
        for part in (pictures, pictures[:25], pictures[25:], turned)
    )
    assert early.progressive_motility_pct == approx(late.progressive_motility_pct, abs=5)
    assert again.progressive_motility_pct == approx(whole.progressive_motility_pct, abs=2)
    assert whole.fields[0].drift_um_s == again.fields[0].drift_um_s == 0


def test_a_copy_with_too_few_cells_to_match_is_known_by_its_pixels(measured):
    frames = frames_of(field(cells=3))
    assert same_fields(measured(frames), {1: measured(frames[:20])}) == (1,)
    assert same_fields(measured(frames), {1: measured(frames_of(field(1, cells=3)))}) == ()

from dataclasses import replace

import numpy as np
import pytest

from tests.motility.scenes import anywhere, dead, field_of, noise, swimmers, times, wrapped
from vetcasa.api.sample import new_sample
from vetcasa.core.notices import EVERYTHING, Code, Notice
from vetcasa.release.assessment import assess
from vetcasa.results.fields.duplicates import same_fields, same_places
from vetcasa.results.sample import FieldEntry

T = times(1.5, 50)


def filmed(paths):
    paths, ids = wrapped(paths)
    return field_of(paths, 50, ids=ids)


def scene(seed, alive, motionless):
    rng = np.random.default_rng(seed)
    return np.r_[swimmers(rng, T, alive), dead(rng, T, motionless)]


def is_same(one, other):
    there, back = (bool(same_fields(a, {1: b})) for a, b in ((one, other), (other, one)))
    assert there == back
    return there


@pytest.mark.parametrize(("alive", "motionless"), [(6, 0), (0, 6), (30, 2), (20, 15), (500, 300)])
def test_a_copy_is_the_same_field_though_recoded_or_trimmed(alive, motionless):
    paths = scene(0, alive, motionless)
    recoded = paths + noise(np.random.default_rng(1), paths.shape, 0.15)
    for copy in (paths, recoded, recoded[:, :40], recoded[:, 23:], recoded[:, 11:50]):
        assert is_same(filmed(paths), filmed(copy))


def test_an_exact_copy_is_known_by_a_single_cell():
    assert is_same(filmed(scene(0, 1, 0)), filmed(scene(0, 1, 0)))


@pytest.mark.parametrize("motionless", [10, 60, 1000])
@pytest.mark.parametrize("shift_um", [0, 14 - 31j])
def test_a_place_filmed_again_is_known_by_its_dead_cells(motionless, shift_um):
    rng, first = np.random.default_rng(5), scene(0, 0, motionless)
    stayed = first[motionless // 5 :] + shift_um
    stayed = stayed + noise(rng, (len(stayed), 1), 0.7)
    later = np.r_[stayed, scene(1, 80, motionless // 5)]
    assert is_same(filmed(np.r_[first, scene(2, 80, 0)]), filmed(later))


@pytest.mark.parametrize(("alive", "motionless"), [(0, 0), (3, 1), (5, 5), (150, 50), (300, 1500)])
def test_different_fields_stay_different_though_they_share_dust(alive, motionless):
    dust = dead(np.random.default_rng(99), T, 3 if alive else 0, diffusion=0)
    fields = [filmed(np.r_[scene(seed, alive, motionless), dust]) for seed in range(6)]
    assert not any(
        same_fields(field, dict(enumerate(fields[:n]))) for n, field in enumerate(fields)
    )


def test_chance_clumps_and_rows_make_no_match():
    rng = np.random.default_rng(0)
    layouts = (
        lambda count: anywhere(rng, count).ravel(),
        lambda count: anywhere(rng, count).ravel() / 8,
        lambda count: np.r_[anywhere(rng, 1)[0] + noise(rng, count, 6), anywhere(rng, 3).ravel()],
        lambda count: anywhere(rng, count).real.ravel() + 1j * rng.normal(200, 1, count),
    )
    for layout in layouts:
        for count in rng.choice([4, 5, 8, 12, 30, 100, 300], 150):
            assert not same_places(layout(count), layout(count))


def test_of_two_films_of_one_place_the_sound_one_counts():
    sharp, other = filmed(scene(0, 40, 20)), filmed(scene(1, 40, 20))
    blurred = replace(sharp, notices=(Notice(Code.OUT_OF_FOCUS, "Focus.", EVERYTHING),))
    sample = new_sample("bull", None, None, None, False)
    for name, field in {"a.avi": blurred, "b.avi": other, "c.avi": sharp}.items():
        sample = sample.with_field(FieldEntry(source=name, um_per_px=0.5, fps=50), field)
    result = assess(sample).result
    assert [field.field for field in result.fields] == [2, 3]
    (notice,) = (each for each in result.warnings if each.code == Code.SAME_FIELD)
    assert notice.field == 1 and "a.avi shows the same cells as field 3" in notice.message


def test_dead_cells_that_were_nudged_are_known_all_the_same():
    rng = np.random.default_rng(0)
    places = anywhere(rng, 20).ravel()
    assert same_places(places, places + noise(rng, 20, 3.5))

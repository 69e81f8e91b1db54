import weakref
from dataclasses import replace

import numpy as np
import pytest

from vetcasa.core import limits
from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame
from vetcasa.inference import Backend
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.simulation import simulate_field

FRAMES = list(simulate_field("bull", cells=20, size_px=(192, 160), duration_s=0.5).frames())


class Batching(Backend):
    """A back end of a caller's own, which asks for batches as a GPU does."""

    name, variant, batch = "batching", "fp32", 8

    def __init__(self, inner):
        self.inner, self.sizes = inner, []

    def run(self, images):
        self.sizes.append(len(images))
        return np.concatenate([self.inner.run(image[None]) for image in images])

    def close(self):
        pass


@pytest.fixture(scope="module")
def networks():
    with open_networks(backend="cpu") as opened:
        yield opened


def observe(networks, frames=FRAMES, um_per_px=1.0, **options):
    observer = Observer(networks, head_length_um=9.5, um_per_px=um_per_px, **options)
    return observer.clip(frames, source="memory", fps=60)


def test_neither_cores_nor_batches_change_a_result(networks):
    batching = Batching(networks.follower)
    alone = observe(networks, cores=1).tracks.points
    assert len(alone) > 10 * len(FRAMES)
    assert np.array_equal(observe(networks, cores=8).tracks.points, alone)
    batched = observe(replace(networks, follower=batching), cores=3)
    assert np.array_equal(batched.tracks.points, alone)
    assert sorted(batching.sizes) == [6, 8, 8, 8]


def test_a_repeat_is_dropped_and_no_time_passes_where_no_cell_moved_on(networks):
    pictures = [frame.pixels for frame in [*FRAMES[:10], *FRAMES[9:], FRAMES[-1]]]
    seen = observe(networks, [Frame(i, i / 60, picture) for i, picture in enumerate(pictures)])
    assert seen.frames_read == 32
    assert seen.frame_indices.tolist() == [*range(10), *range(11, 31)]
    assert seen.times_s == pytest.approx(np.arange(30) / 60)


def test_black_bars_are_not_area_and_move_no_cell(networks):
    framed = [Frame(f.index, f.time_s, np.pad(f.pixels, ((40, 8), (25, 0)))) for f in FRAMES]
    plain, seen = observe(networks).tracks.points, observe(networks, framed)
    assert (seen.origin_px, seen.size_px) == ((25, 40), (192, 160))
    assert seen.tracks.points["x"] == pytest.approx(plain["x"] + 25)
    assert seen.tracks.points["y"] == pytest.approx(plain["y"] + 40)


def test_frames_are_streamed(networks):
    made, most_alive = [], 0

    def frames():
        nonlocal most_alive
        for index in range(200):
            pixels = FRAMES[index % 30].pixels.copy()
            made.append(weakref.ref(pixels))
            most_alive = max(most_alive, sum(ref() is not None for ref in made))
            yield Frame(index, index / 60, pixels)

    assert len(observe(networks, frames(), cores=2).frame_indices) == 200
    assert most_alive < 50


def test_too_many_cells_are_refused(networks, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS_PER_FRAME", 5)
    with pytest.raises(InputError, match="over the limit of 5"):
        observe(networks)


def test_an_enlargement_past_the_limit_is_refused(networks):
    frames = [Frame(index, index / 60, np.full((3000, 4000), 99, np.uint8)) for index in (0, 1)]
    with pytest.raises(InputError, match="enlarging"):
        observe(networks, frames, um_per_px=3.0)


def test_a_follower_alone_is_refused_as_a_model(networks):
    with (
        pytest.raises(InputError, match="folder above"),
        open_networks(networks.bundle.follower.path),
    ):
        pass

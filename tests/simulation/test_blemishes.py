import numpy as np

from vetcasa.simulation import simulate_still
from vetcasa.simulation.blemishes import add_blemishes


def test_no_head_is_labelled_under_a_bubble_a_lump_or_a_caption():
    stills = [simulate_still(np.random.default_rng(seed), (128, 96), 9) for seed in range(40)]
    assert sum(still.covered.any() for still in stills) >= 4
    for still in stills:
        columns, rows = still.xywh[:, :2].T.astype(int)
        assert not still.covered[rows, columns].any()


def test_what_is_called_covered_has_been_painted_over():
    rng = np.random.default_rng(0)
    pixels, likenesses = rng.integers(100, 140, (96, 128), np.uint8), []
    for _ in range(100):
        spoilt, covered = add_blemishes(rng, pixels, 9, 40)
        if covered.sum() > 200:
            likenesses.append(np.corrcoef(spoilt[covered], pixels[covered])[0, 1])
    assert len(likenesses) > 10 and max(likenesses) < 0.4

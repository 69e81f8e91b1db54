"""Fine-tuning, on a microscope that the built-in model has never met."""

import cv2
import numpy as np
import pytest

from tests.cli.running import BULL, run
from vetcasa.inference import load_bundle
from vetcasa.simulation import simulate_field
from vetcasa_export.scoring import score_pictures
from vetcasa_export.training.pictures import load_pictures

SIZE_PX = (400, 300)


def photograph(folder, seeds):
    """Five labelled pictures of each field in differential interference contrast.

    Its shear is over half a head, so each cell shows as a bright copy beside a dark one.
    """
    folder.mkdir()
    for seed in seeds:
        field = simulate_field(cells=50, size_px=SIZE_PX, duration_s=2.5, fps=2, seed=seed)
        points = field.tracks().points
        for frame in field.frames():
            light = frame.pixels.astype(float)
            sheared = np.roll(light, (2, 2), (0, 1)) - np.roll(light, (-2, -2), (0, 1))
            relief = (128 + sheared).clip(0, 255).astype(np.uint8)
            stem, heads = (
                folder / f"field{seed}_{frame.index}",
                points[points["frame"] == frame.index],
            )
            cv2.imwrite(f"{stem}.png", relief)
            rows = np.c_[0 * heads["x"], heads["x"], heads["y"], heads["w"], heads["h"]]
            np.savetxt(f"{stem}.txt", rows / [1, *SIZE_PX, *SIZE_PX], "%g")
    return folder


@pytest.mark.slow
def test_twenty_pictures_halve_the_errors(tmp_path):
    taught = photograph(tmp_path / "taught", range(4))
    unseen, _ = load_pictures([photograph(tmp_path / "unseen", range(4, 8))], ["sperm"], 9)
    options = "--from", "default", "--data", taught, *BULL, "--hold-back", 0
    assert run("train", *options, "--out", tmp_path / "tuned") == 0
    scores = [score_pictures(load_bundle(model), unseen) for model in (None, tmp_path / "tuned")]
    before, after = (score.found + score.labelled - 2 * score.hits for score in scores)
    print(f"\nbefore: {scores[0]}, {before} errors\nafter: {scores[1]}, {after} errors")
    assert after <= before / 2

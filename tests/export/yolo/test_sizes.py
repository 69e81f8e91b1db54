"""Parameter counts against the papers' tables."""

import pytest
import torch

from vetcasa_export.architectures import osnet
from vetcasa_export.architectures.yolo.networks import yolo11, yolov3, yolov5, yolov8

# The published networks take three colours, and count the head's 16 fixed bins as parameters.
COLOUR_AND_BINS = 2 * 16 * 9 + 16


def parameters(build, *, folded=False, **options):
    with torch.device("meta"):
        network = build(**options)
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    total = sum(parameter.numel() for parameter in network.parameters())
    return total - folded * sum(norm.num_features for norm in norms)


def test_the_baselines_and_the_fully_described_blocks_match_exactly():
    assert parameters(yolov8, classes=3) + COLOUR_AND_BINS == 3_011_433
    assert parameters(yolov8, classes=3, spdconv=True) + COLOUR_AND_BINS == 4_739_433
    with_ema, without = (parameters(yolov8, stride_4=True, ema=ema) for ema in (True, False))
    assert with_ema - without == 5_326_931 - 5_325_443
    assert parameters(yolo11, classes=14, folded=True) + COLOUR_AND_BINS == 2_584_882
    assert parameters(yolo11, iema=True) - parameters(yolo11) == 2_589_858 - 2_584_882


EVERY_SWITCH = dict.fromkeys(["spdconv", "msca", "stride_4", "dyhead", "ema"], True)


@pytest.mark.parametrize(
    ("build", "options", "millions"),
    [
        (yolov5, {}, 7.19),
        (yolov5, {"dwconv": True, "shuffle_attention": True}, 7.14),
        (yolov8, {"classes": 3, **EVERY_SWITCH}, 5.33),
        (yolo11, {"classes": 14, "iema": True, "gsconv": True}, 2.50),
        (yolov3, {}, 61.85),
        (yolov3, {"classes": 4, "stride_4": True}, 62),
        (osnet.OSNet, {}, 2.2),
    ],
)
def test_full_width_is_near_the_published_size(build, options, millions):
    assert parameters(build, **options) / 1e6 == pytest.approx(millions, rel=0.06)

"""What export promises of the built-in model, on recordings that export never saw."""

import numpy as np
import onnx
import pytest

from benchmarks.score_sets import score_sets
from vetcasa.inference import load_bundle
from vetcasa_export.exporting.quantizing import shares_of_work
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.exporting.variants import networks_at, variants_of


@pytest.fixture(scope="module")
def in_fp32(shared):
    return score_sets(networks_at(load_bundle(), "fp32"))


def test_it_is_ready_for_a_gpu():
    bundle = load_bundle()
    assert all("fp16" in part.manifest.variants for part in (bundle, bundle.follower))


def test_four_fifths_of_the_follower_s_work_is_in_int8_on_a_gpu():
    follower = load_bundle().follower
    model = onnx.load_from_string(follower.onnx("int8-gpu"))
    rounded = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    in_int8 = [rounded.issuperset(node.input[:2]) for node in convolutions]
    plain = onnx.load_from_string(follower.onnx())
    name_nodes(plain)
    shares = shares_of_work(plain, np.zeros((1, 1, 240, 320), np.uint8))
    assert np.dot(list(shares.values()), in_int8) >= 0.8  # both are in the order of the layers


@pytest.mark.parametrize(
    "variant",
    ["int8-cpu", *(pytest.param(name, marks=pytest.mark.slow) for name in ("fp16", "int8-gpu"))],
)
def test_each_variant_holds_f1_and_count_on_every_set(variant, request):
    if variant not in variants_of(load_bundle()):
        pytest.skip("export left this variant out")
    expected = request.getfixturevalue("in_fp32")
    for name, scores in score_sets(networks_at(load_bundle(), variant)).items():
        assert scores["f1"] == pytest.approx(expected[name]["f1"], abs=0.01), name
        assert scores["sperm"] == pytest.approx(expected[name]["sperm"], rel=0.02), name

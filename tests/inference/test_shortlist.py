"""The follower's shortlist graph against the host, and on the doubles of the GPU back ends."""

import shutil
from dataclasses import astuple, replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vetcasa.cli import main
from vetcasa.detection import Detector
from vetcasa.detection.points import PINHEADS, SCORES, decode_points
from vetcasa.detection.shortlists import decode_shortlist
from vetcasa.imaging import normalise_locally, pad
from vetcasa.inference import Backend, load_bundle, onnx_runtime, open_backend, selection
from vetcasa.inference.agreement import check_shortlist
from vetcasa.inference.backend import BackendError
from vetcasa.inference.engines import build, cache
from vetcasa.inference.manifest import GPU_VARIANTS
from vetcasa.inference.onnx_runtime import CudaBackend, OnnxRuntimeBackend
from vetcasa.inference.shortlist import KEPT_VOTES, read_shortlist
from vetcasa.simulation import simulate_field
from vetcasa_export.bundling import publish
from vetcasa_export.exporting import shortlisting
from vetcasa_export.exporting.nodes import Nodes
from vetcasa_export.exporting.normalising import normalised
from vetcasa_export.exporting.variants import as_deployed


@pytest.fixture(scope="module")
def follower():
    return load_bundle().follower


@pytest.fixture
def times_ms(monkeypatch):
    """Set times instead of measured ones, and engines for frames of up to 1024 pixels a side."""
    times = {"fp32": 1.0, "fp16": 2.0, "int8-gpu": 2.0}
    monkeypatch.setattr(cache, "time_per_image_ms", lambda runner, _: times[runner.variant])
    monkeypatch.setattr(build, "_SIDE_PX", 256)
    return times


def frame(cells=30, size_px=(301, 222), **options):
    field = simulate_field(cells=cells, size_px=size_px, duration_s=0, pinhead_share=0.1, **options)
    return next(iter(field.frames())).pixels


def alone(add_nodes, element):
    """Some nodes as a model of their own."""
    op, describe = Nodes("test"), onnx.helper.make_tensor_value_info
    output = describe(add_nodes(op, "input"), onnx.TensorProto.FLOAT, None)
    inputs = [describe("input", element, [None] * 4)]
    graph = onnx.helper.make_graph(op.nodes, "test", inputs, [output], op.constants)
    opsets = [onnx.helper.make_opsetid("", 19)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    return OnnxRuntimeBackend(model.SerializeToString(), "fp32")


def assert_same(actual, expected, atol=0):
    for ours, theirs in zip(astuple(actual), astuple(expected), strict=True):
        np.testing.assert_equal(np.shape(ours), np.shape(theirs))
        if ours is not None:
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol)


def found_by(bundle, backend, frames, head_length_px=9):
    """Return the candidates, and how many of the frames needed their whole maps."""
    whole, run = [], backend.run
    backend.run = lambda images: whole.append(len(images)) or run(images)
    found = Detector(bundle, backend, head_length_px=head_length_px).find(frames)
    del backend.run
    return found, sum(whole)


def without_shortlist(bundle, backend, frames, head_length_px=9):
    backend.has_shortlist = False
    found, _ = found_by(bundle, backend, frames, head_length_px)
    backend.has_shortlist = True
    return found


@pytest.mark.parametrize("tile_px", [8, 16])
def test_the_graph_normalises_as_the_host_does(tile_px):
    graph = alone(lambda op, name: normalised(op, name, tile_px), onnx.TensorProto.UINT8)
    noise = np.random.default_rng(0).integers(0, 256, (1400, 1300), np.uint8)
    captioned, flat = frame(), np.full((40, 33), 7, np.uint8)
    captioned[:30, :90] = 255 * (noise[:30, :90] > 128)
    pictures = [frame(seed=1), frame(contrast="negative-phase"), captioned, noise, noise[:1, :3]]
    for picture in [*pictures, flat, 0 * flat, noise[:64, :64] // 128 + 100]:
        batch = [picture, picture[::-1] // 2]  # each image has its own gain
        expected = [pad(normalise_locally(each, tile_px), tile_px) for each in batch]
        differences = abs(graph.run(np.stack(batch)[:, None])[:, 0] - expected)
        assert differences.max() <= 1 and differences.mean() < 1e-3


@pytest.fixture(scope="module")
def from_maps(follower):
    """Decode maps by way of a shortlist."""
    graph = alone(shortlisting.selected, onnx.TensorProto.FLOAT)

    def decode(maps):
        shape_px = tuple(4 * side for side in maps.shape[1:])
        shortlist = read_shortlist(graph.run(maps[None])[0], shape_px, follower.manifest.input)
        return decode_shortlist(shortlist, follower.manifest.thresholds)

    return decode


@settings(deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 0.3), st.integers(0, 99))
def test_a_shortlist_gives_exactly_what_the_maps_give_or_nothing(
    follower, from_maps, rows, columns, share, seed
):
    random = np.random.default_rng(seed)
    maps = random.normal(size=(16, 2 * rows, 2 * columns)).round(1).astype(np.float32)  # with ties
    for logits in (maps[SCORES], maps[PINHEADS]):
        logits[random.random(logits.shape) >= share] = -9
    if (found := from_maps(maps)) is None:
        assert share > 0.08
    else:
        assert_same(found, decode_points(maps, follower.manifest.thresholds))


def test_one_full_group_is_enough_to_refuse_a_shortlist(from_maps):
    maps = np.full((16, 32, 32), -9, np.float32)  # in three groups
    maps[SCORES].reshape(-1)[: 3 * (KEPT_VOTES - 1) : 3] = 0
    assert from_maps(maps) is not None
    maps[PINHEADS].reshape(-1)[2] = 0
    assert from_maps(maps) is None


def test_the_built_in_follower_has_the_graphs_that_export_makes(follower):
    models = {name: follower.onnx(name) for name in follower.manifest.variants}
    made = shortlisting.shortlist_files(follower, models)
    assert len(made) == 4
    assert all(follower.read(name) == made[name] for name in made if name.endswith(".onnx"))


@pytest.mark.parametrize("variant", GPU_VARIANTS)
def test_each_variant_passes_the_check(follower, variant):
    graph = onnx.load_from_string(follower.shortlist(variant))
    onnx.checker.check_model(graph, full_check=True)
    check_shortlist(follower, as_deployed(graph, variant))


@pytest.mark.parametrize("part", ["sizes", 0, 1, 2, 3, "order", "length"])
def test_the_check_sees_a_fault_in_any_part(follower, part):
    images, outputs = follower.shortlist_reference()
    for output in outputs:
        log_sizes, votes = read_shortlist(output, images.shape[2:], follower.manifest.input)
        if part == "order":
            votes[:] = votes[..., ::-1].copy()
        elif part != "length":
            (log_sizes if part == "sizes" else votes[part])[:] *= 0.5

    class Spoilt(Backend):
        name, variant, close = "spoilt", "int8-gpu", None

        def run(self, images):
            return outputs[:, :-1] if part == "length" else outputs

    with pytest.raises(BackendError, match="from the ONNX"):
        check_shortlist(follower, Spoilt())


def test_the_check_sees_a_fault_that_only_several_groups_show(follower):
    graph = onnx.load_from_string(follower.shortlist("fp32"))
    *_, ranking = (node for node in graph.graph.node if node.op_type == "TopK")
    (spreading,) = (node for node in graph.graph.node if ranking.output[1] in node.input)
    spreading.op_type = "Identity"
    del spreading.input[1]
    with pytest.raises(BackendError, match="from the ONNX"):
        check_shortlist(follower, as_deployed(graph, "fp32"))


@pytest.mark.parametrize("variant", ["fp32", "fp16"])
def test_an_engine_finds_what_the_host_finds(follower, machine, times_ms, variant):
    times_ms[variant] = 0.1
    frames = [frame(seed=seed) for seed in range(3)]
    with open_backend(follower) as backend:
        assert (backend.variant, len(machine.builds)) == (variant, 8)
        for head_px in (7, 9, 15):
            found, whole = found_by(follower, backend, frames, head_px)
            expected = without_shortlist(follower, backend, frames, head_px)
            assert whole == 0 or head_px == 15  # shrunk, the same cells are a crowd
            for ours, theirs in zip(found, expected, strict=True):
                assert len(ours) > 10
                assert_same(ours, theirs, atol=0.05)
    assert len(machine.builds) == 8


def test_only_a_crowded_frame_goes_back_for_its_whole_maps(follower, machine, times_ms):
    frames = [frame(), frame(cells=400), frame(seed=1)]
    with open_backend(follower) as backend:
        found, whole = found_by(follower, backend, frames)
        expected = without_shortlist(follower, backend, frames)
    assert whole == 1 and len(found[1]) > 300
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, theirs, atol=0.05)


def test_what_the_graph_cannot_take_gets_whole_maps(follower, machine, times_ms):
    thresholds = follower.manifest.thresholds | {"cluster_cells": 8}
    edited = follower.manifest.model_copy(update={"thresholds": thresholds})
    with open_backend(follower) as backend:
        assert found_by(follower, backend, [frame().astype(np.uint16) << 8])[1] == 1
        assert found_by(follower, backend, [frame()[:9]])[1] == 1
        assert found_by(replace(follower, manifest=edited), backend, [frame()])[1] == 1
        backend.cache.plan("fp32", build.Shapes.covering(follower.manifest.input, 50, 600))
        assert found_by(follower, backend, [frame(size_px=(1200, 100))])[1] == 1
    assert not shortlisting.shortlist_files(replace(follower, manifest=edited), {})


def uses_shortlist(follower):
    with open_backend(follower) as backend:
        return found_by(follower, backend, [frame()])[1] == 0


def test_a_refused_shortlist_leaves_whole_maps_until_a_rebuild(follower, machine, times_ms, caplog):
    machine.faults[follower.shortlist("fp32")] = "parse"
    for _ in range(2):
        caplog.clear()
        assert not uses_shortlist(follower) and "No shortlist" in caplog.text
        machine.faults.clear()
    assert "Building" not in caplog.text
    assert main(["engine", "--model", str(follower.path), "--rebuild"]) == 0
    machine.builds.clear()
    assert uses_shortlist(follower) and not machine.builds


@pytest.mark.parametrize("failures", [cache.ATTEMPTS - 1, cache.ATTEMPTS])
def test_a_shortlist_that_ran_out_of_memory_is_tried_again(follower, machine, times_ms, failures):
    machine.faults[follower.shortlist("fp32")] = "build"
    assert not any(uses_shortlist(follower) for _ in range(failures))
    machine.faults.clear()
    assert uses_shortlist(follower) == (failures < cache.ATTEMPTS)
    assert main(["engine", "--model", str(follower.path)]) == 0
    assert uses_shortlist(follower)


def test_an_engine_whose_shortlist_is_wrong_is_not_used(follower, machine, times_ms, tmp_path):
    files = {name: follower.read(name) for name in follower.manifest.checksums}
    files["shortlist.onnx"] = files["shortlist.int8-gpu.onnx"]
    with open_backend(publish(follower.manifest, files, tmp_path / "wrong")) as backend:
        assert (backend.variant, backend.has_shortlist) == ("fp32", False)


@pytest.fixture
def cuda_on_cpu(monkeypatch):
    monkeypatch.setattr(selection, "obstacle", lambda name: None)
    monkeypatch.setattr(onnx_runtime, "CUDA_PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(CudaBackend, "_provider", OnnxRuntimeBackend._provider)


@pytest.mark.parametrize("wrong", ["model.onnx", "reference.npz"])
def test_cuda_does_without_a_shortlist_that_fails(follower, cuda_on_cpu, tmp_path, wrong):
    files = {name: follower.read(name) for name in follower.manifest.checksums}
    files["shortlist.onnx"] = files[wrong]
    with open_backend(publish(follower.manifest, files, tmp_path / "wrong"), "cuda") as backend:
        assert not backend.has_shortlist


def test_cuda_uses_the_shortlist_and_the_cpu_does_not(follower, cuda_on_cpu):
    with open_backend(follower, "cuda") as cuda, open_backend(follower, "cpu") as cpu:
        (ours,), on_cuda = found_by(follower, cuda, [frame()])
        (theirs,), on_cpu = found_by(follower, cpu, [frame()])
    assert (on_cuda, on_cpu) == (0, 1)
    assert_same(ours, theirs, atol=0.05)


def test_a_follower_without_shortlists_runs_as_it_is(follower, machine, times_ms, tmp_path):
    folder = shutil.copytree(follower.path, tmp_path / "older")
    files = {name: follower.read(name) for name in follower.manifest.checksums}
    kept = {name: content for name, content in files.items() if "shortlist" not in name}
    older = publish(follower.manifest, kept, folder)
    with open_backend(older) as backend:
        assert found_by(older, backend, [frame()])[1] == 1
    assert len(machine.builds) == 5

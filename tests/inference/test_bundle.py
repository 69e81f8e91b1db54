import io
import json
import shutil

import numpy as np
import pytest

from vetcasa.core.errors import InputError
from vetcasa.inference import load_bundle
from vetcasa.inference.bundle import checksum
from vetcasa.inference.manifest import fastest
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.simulation import simulate_field


@pytest.fixture
def folder(small_bundle, tmp_path):
    return shutil.copytree(small_bundle.path, tmp_path / "model")


def edit_manifest(folder, **changes):
    file = folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def assert_refused(folder, source, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_bundle(folder)
    assert refusal.value.source == str(source)


@pytest.mark.parametrize(
    "name",
    [
        "model.onnx",
        "model.fp16.onnx",
        "weights.safetensors",
        "reference.npz",
        "follower/model.onnx",
    ],
)
def test_a_damaged_or_missing_file_is_refused_by_name(folder, name):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 1
    (folder / name).write_bytes(content)
    assert_refused(folder, folder / name, "fails its checksum")
    (folder / name).unlink()
    assert_refused(folder, folder / name, "cannot be read")


def test_a_file_damaged_after_loading_is_refused(folder):
    bundle = load_bundle(folder)
    (folder / "model.onnx").write_bytes(b"")
    with pytest.raises(InputError, match="checksum"):
        bundle.onnx()


def test_a_lost_follower_is_refused(folder):
    shutil.rmtree(folder / "follower")
    assert_refused(folder, folder, "has lost its folder follower")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 3, "new_key": 1}, "newer vetcasa"),
        ({"treshold": 0.5}, "treshold: Extra inputs"),
        ({"thresholds": {"sperm": float("nan")}}, "thresholds.sperm"),
        ({"thresholds": {"sperm": -1}}, "thresholds.sperm"),
        ({"cpu_variant": "int8-cpu"}, "variants must include"),
        ({"head_length_px": {"low": 9, "target": 8, "high": 12}}, "must not decrease"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(folder, changes, cause):
    edit_manifest(folder, **changes)
    assert_refused(folder, folder / "manifest.json", cause)


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\xfe\x00", b"[" * 100_000])
def test_a_manifest_that_is_no_json_object_is_refused(folder, content):
    (folder / "manifest.json").write_bytes(content)
    assert_refused(folder, folder / "manifest.json", r"JSON|dictionary")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_by_a_windows_editor_is_the_same(folder, small_bundle, encoding):
    file = folder / "manifest.json"
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert load_bundle(folder).fingerprint == small_bundle.fingerprint


def test_the_fingerprint_follows_thresholds_and_the_follower(folder, small_bundle):
    edit_manifest(folder, thresholds={"sperm": 0.3})
    edited = load_bundle(folder).fingerprint
    edit_manifest(folder / "follower", name="another")
    assert len({small_bundle.fingerprint, edited, load_bundle(folder).fingerprint}) == 3


def test_only_a_bundle_folder_is_taken(folder, tmp_path):
    for path in (tmp_path / "absent", folder / "model.onnx", tmp_path):
        assert_refused(path, path, "is not a model bundle")


def test_a_manifest_cannot_leave_a_model_unchecked_or_name_outside_files(folder, small_bundle):
    edit_manifest(folder, checksums={})
    assert_refused(folder, folder / "model.fp16.onnx", "lists no such file")
    (folder.parent / "outside").write_bytes(b"")
    edit_manifest(folder, checksums=small_bundle.manifest.checksums | {"../outside": checksum(b"")})
    assert_refused(folder, folder / "../outside", "lists no such file")


def test_pickled_reference_frames_are_not_unpickled(folder, small_bundle):
    archive = io.BytesIO()
    np.savez(archive, frames=np.array([{}], object))
    (folder / "reference.npz").write_bytes(archive.getvalue())
    checksums = small_bundle.manifest.checksums | {"reference.npz": checksum(archive.getvalue())}
    edit_manifest(folder, checksums=checksums)
    with pytest.raises(InputError, match=r"reference\.npz: holds no frames"):
        load_bundle(folder).reference_frames()


def test_a_coarser_variant_must_be_clearly_faster():
    assert fastest({"int8-gpu": 0.95, "fp16": 1, "fp32": 2}) == "fp16"
    assert fastest({"int8-gpu": 0.8, "fp16": 1, "fp32": 2}) == "int8-gpu"
    assert fastest({"fp32": 1, "int8-cpu": 0.95}) == "fp32"


def test_a_bundle_of_format_1_loads_and_runs_without_its_crop_classifier(folder):
    (folder / "follower").rename(folder / "judge")
    fields = json.loads((folder / "manifest.json").read_text())
    del fields["has_follower"], fields["input"]["contrast"]
    (folder / "manifest.json").write_text(json.dumps(fields))
    thresholds = {"candidate": 0.2, "sperm": 0.42, "still": 0.7, "pinhead": 0.3, "cluster_cells": 8}
    edit_manifest(folder, format_version=1, has_judge=True, thresholds=thresholds)
    with open_networks(folder, "cpu") as networks:
        assert networks.follower is None and networks.bundle.manifest.input.contrast == "global"
        frames = simulate_field(size_px=(96, 64), cells=5, duration_s=0.2).frames()
        seen = Observer(networks, head_length_um=9, um_per_px=1).clip(frames, source="", fps=60)
    assert seen.frames_read == 12

import pickle

import numpy as np
import pytest
import torch
from torch import nn

from tests.export.networks import frames_for, lively, manifest_for
from vetcasa.core.errors import InputError
from vetcasa.inference import load_bundle, open_backend
from vetcasa_export.bundling import publish, read_network, write_bundle
from vetcasa_export.pruning import prune
from vetcasa_export.torch_backend import TorchBackend

OPTIONS = {"stem": 16, "fine": 32, "coarse": 32, "depth": 1}
MANIFEST, FRAMES = manifest_for("points", **OPTIONS), frames_for("points")


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(lively("points", **OPTIONS), MANIFEST, tmp_path / "model", FRAMES)


def test_a_pruned_network_comes_back_the_same_and_can_be_pruned_again(tmp_path):
    network = prune(lively("points", **OPTIONS), keep_macs=0.6)
    bundle = write_bundle(network, MANIFEST, tmp_path / "model", FRAMES)
    restored = read_network(bundle)
    assert str(restored) == str(network)
    expected = TorchBackend(network, "cpu").run(FRAMES)
    np.testing.assert_array_equal(TorchBackend(restored, "cpu").run(FRAMES), expected)
    np.testing.assert_allclose(open_backend(bundle, "cpu").run(FRAMES), expected, atol=1e-4)
    assert str(prune(restored, keep_macs=0.8)) != str(restored)


def test_the_same_network_gives_the_same_files_with_no_paths_in_them(bundle, tmp_path):
    again = write_bundle(read_network(bundle), MANIFEST, tmp_path / "again", FRAMES)
    assert again.manifest == bundle.manifest
    assert b".py" not in bundle.onnx()


def test_a_failed_write_leaves_the_old_bundle_and_nothing_else(bundle, tmp_path):
    with pytest.raises(InputError):
        publish(MANIFEST, {}, bundle.path)
    diverged = read_network(bundle)
    nn.init.constant_(diverged.maps.bias, torch.nan)
    with pytest.raises(ValueError, match="not finite"):
        write_bundle(diverged, MANIFEST, bundle.path, FRAMES)
    assert load_bundle(bundle.path) == bundle
    assert list(tmp_path.iterdir()) == [bundle.path]


@pytest.mark.parametrize("name", ["notes.txt", "follower/notes.txt", "model.onnx"])
def test_a_folder_of_other_files_is_never_replaced(tmp_path, name):
    file = tmp_path / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("mine")
    for out in (tmp_path, file):
        with pytest.raises(InputError, match="other than a model bundle"):
            write_bundle(lively("points", **OPTIONS), MANIFEST, out, FRAMES)
    assert file.read_text() == "mine"


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_size_frozen_by_tracing_is_caught(tmp_path):
    class Careless(nn.Module):
        def forward(self, images):
            return images / int(images.shape[3])

    with pytest.raises(AssertionError, match="ONNX differs from torch"):
        write_bundle(Careless(), MANIFEST, tmp_path / "model", FRAMES[..., :64])


def test_pickled_or_foreign_weights_are_refused(bundle, tmp_path):
    files = {name: bundle.read(name) for name in bundle.manifest.checksums}
    pickled = files | {"weights.safetensors": pickle.dumps(read_network(bundle).state_dict())}
    for manifest, content in [
        (MANIFEST, pickled),
        (manifest_for("census"), files),
        (manifest_for("points", no_such_option=1), files),
    ]:
        with pytest.raises(InputError, match=r"weights\.safetensors: does not fit"):
            read_network(publish(manifest, content, tmp_path / "other"))

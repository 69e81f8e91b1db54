"""Writing a network as a bundle, and reading it back."""

import io
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import numpy as np
import safetensors.torch
from torch import Tensor, nn

from vetcasa.core.errors import InputError
from vetcasa.inference import Bundle, Images, InputSpec, Manifest, load_bundle
from vetcasa.inference.backend import tiled
from vetcasa.inference.bundle import (
    INNER_ROLES,
    MANIFEST_FILE,
    REFERENCE_FILE,
    RESTORE,
    SHORTLIST_REFERENCE_FILE,
    WEIGHTS_FILE,
    checksum,
    onnx_file,
    shortlist_file,
)
from vetcasa.inference.manifest import GPU_VARIANTS, VariantName
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.architectures import build_network
from vetcasa_export.onnx_graph import to_onnx
from vetcasa_export.torch_backend import TorchBackend

TABLE_FILE = "variants.md"
INNER_BUNDLES = {*INNER_ROLES, "judge"}  # the last is in bundles of format 1


def named_bundle(name: str) -> Bundle:
    """Load the bundle that an option names: a folder, or `default` for the built-in model."""
    return load_bundle(None if name == "default" else name)


def write_bundle(
    network: nn.Module,
    manifest: Manifest,
    out: Path,
    reference_frames: Images,
    *,
    inner: Mapping[str, Bundle] = {},
) -> Bundle:
    """Write an FP32 bundle, with copies of the `inner` ones in it, in place of any bundle at `out`.

    `reference_frames` travel with the bundle, so they should be simulated.
    """
    check_destination(out)
    model = to_onnx(network, manifest.input).SerializeToString()
    _check_export(network, model, reference_frames, manifest.input)
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    files = {
        onnx_file("fp32"): model,
        WEIGHTS_FILE: safetensors.torch.save(weights),
        REFERENCE_FILE: pack_frames(reference_frames),
    }
    plain = manifest.model_copy(
        update={"variants": ("fp32",), "variant_errors": {}, "cpu_variant": "fp32"}
    )
    return publish(plain, files, out, inner=inner)


def pack_frames(frames: Images) -> bytes:
    """The content of a bundle's file of reference frames."""
    archive = io.BytesIO()
    np.savez_compressed(archive, frames=frames)
    return archive.getvalue()


def _with_outputs(files: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Add the FP32 model's outputs to the reference frames, so TensorRT needs no ONNX Runtime."""
    if not {REFERENCE_FILE, onnx_file("fp32")} <= files.keys():
        return files
    frames, archive = np.load(io.BytesIO(files[REFERENCE_FILE]))["frames"], io.BytesIO()
    with OnnxRuntimeBackend(files[onnx_file("fp32")], "fp32") as backend:
        np.savez_compressed(archive, frames=frames, outputs=backend.run(frames))
    return {**files, REFERENCE_FILE: archive.getvalue()}


def check_destination(out: Path) -> None:
    """Refuse a destination whose replacement would lose anything but a bundle."""
    if out.exists() and not _is_replaceable(out):
        raise InputError(out, "holds something other than a model bundle", "name a new folder")


def _is_replaceable(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {entry.name for entry in folder.iterdir()}
    ours = {MANIFEST_FILE, REFERENCE_FILE, WEIGHTS_FILE, TABLE_FILE, *INNER_BUNDLES}
    ours.update(map(onnx_file, get_args(VariantName)))
    ours.update(map(shortlist_file, GPU_VARIANTS), [SHORTLIST_REFERENCE_FILE])
    if not all(_is_replaceable(folder / name) for name in names & INNER_BUNDLES):
        return False
    return not names or (MANIFEST_FILE in names and names <= ours)


def publish(
    manifest: Manifest,
    files: Mapping[str, bytes],
    out: Path,
    *,
    inner: Mapping[str, Bundle] = {},
    table: str = "",
) -> Bundle:
    """Put the files and their manifest at `out`. A reader never finds half a bundle there."""
    files = _with_outputs(files)
    check_destination(out)
    checksums = {name: checksum(content) for name, content in files.items()}
    held = {f"has_{role}": role in inner for role in INNER_ROLES}
    manifest = manifest.model_copy(update={"checksums": checksums, **held})
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as scratch:
        staged = Path(scratch) / "new"
        staged.mkdir()
        for name, content in files.items():
            (staged / name).write_bytes(content)
        (staged / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        if table:  # for people to read, so it has no checksum
            (staged / TABLE_FILE).write_text(table, "utf-8")
        for role, part in inner.items():
            shutil.copytree(part.path, staged / role)
        load_bundle(staged)
        if target.exists():
            target.rename(Path(scratch) / "old")
        staged.rename(target)
    return load_bundle(out)


def read_network(bundle: Bundle) -> nn.Module:
    """The bundle's network in evaluation mode, with each layer as wide as it was saved."""
    if WEIGHTS_FILE not in bundle.manifest.checksums:
        raise InputError(bundle.path, "has no weights to train", "give a bundle from vetcasa train")
    architecture = bundle.manifest.architecture
    misfit = InputError(
        bundle.path / WEIGHTS_FILE, f"does not fit a {architecture.name} network", RESTORE
    )
    try:
        network = build_network(architecture.name, **architecture.options)
        weights = safetensors.torch.load(bundle.read(WEIGHTS_FILE))
    except (TypeError, safetensors.SafetensorError) as error:
        raise misfit from error
    if weights.keys() != network.state_dict().keys():
        raise misfit
    for name, value in weights.items():
        path, _, attribute = name.rpartition(".")
        _assign(network.get_submodule(path), attribute, value)
    return network.eval()


def _assign(layer: nn.Module, attribute: str, value: Tensor) -> None:
    getattr(layer, attribute).data = value.clone()
    if attribute != "weight":
        return
    if isinstance(layer, nn.Conv2d):
        if layer.groups == layer.in_channels == layer.out_channels > 1:
            layer.groups = len(value)
        layer.out_channels, layer.in_channels = len(value), value.shape[1] * layer.groups
    elif isinstance(layer, nn.Linear):
        layer.out_features, layer.in_features = value.shape
    elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
        layer.num_features = len(value)


def _check_export(network: nn.Module, model: bytes, frames: Images, spec: InputSpec) -> None:
    # At a shape other than the traced one, which a careless forward() would have frozen.
    step = spec.multiple_px
    rows, columns = (step * -(-side // step) for side in (frames.shape[2], frames.shape[3] + step))
    frames = tiled(frames, (3, spec.channels, spec.crop_px or rows, spec.crop_px or columns))
    with TorchBackend(network, "cpu") as source, OnnxRuntimeBackend(model, "fp32") as exported:
        expected = source.run(frames)
        if not np.isfinite(expected).all():
            raise ValueError("the network's output is not finite: training has diverged")
        tolerance = 1e-3 * max(1.0, float(np.abs(expected).max()))
        np.testing.assert_allclose(
            exported.run(frames), expected, atol=tolerance, err_msg="ONNX differs from torch"
        )

"""Untrained networks whose outputs vary with their input, as a trained one's do."""

import numpy as np
import onnx
import torch
from torch.optim.swa_utils import update_bn

from vetcasa.inference import Architecture, Manifest
from vetcasa.inference.bundle import onnx_file
from vetcasa.inference.manifest import GPU_VARIANTS
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import publish, write_bundle
from vetcasa_export.exporting.half import to_half
from vetcasa_export.exporting.quantizing import for_tensorrt, quantizable_layers
from vetcasa_export.exporting.variants import reference_error


def frames_for(name, seed=0):
    return np.random.default_rng(seed).integers(64, 192, (4, 1, 64, 96), np.uint8)


def lively(name, **options):
    torch.manual_seed(0)
    network = build_network(name, **options)
    update_bn([torch.tensor(frames_for(name)).float()], network)
    return network.eval()


def manifest_for(name, **options):
    return Manifest(
        name=name,
        task="detect",
        decoder="points",
        architecture=Architecture(name=name, options=options),
    )


def write_with_gpu_variants(name, out, follower=None, **options):
    frames = frames_for(name)
    bundle = write_bundle(lively(name, **options), manifest_for(name, **options), out, frames)
    model = onnx.load_from_string(bundle.onnx())
    files = {file: bundle.read(file) for file in bundle.manifest.checksums}
    files[onnx_file("fp16")] = to_half(model).SerializeToString()
    quantized = for_tensorrt(model, quantizable_layers(model), [frames])
    files[onnx_file("int8-gpu")] = quantized.SerializeToString()
    errors = {name: reference_error(bundle, files[onnx_file(name)], name) for name in GPU_VARIANTS}
    manifest = bundle.manifest.model_copy(
        update={"variants": GPU_VARIANTS, "variant_errors": errors}
    )
    return publish(manifest, files, out, inner={"follower": follower} if follower else {})

"""What pruning and each precision cost on the real recordings that are kept for scoring.

    python benchmarks/variants.py [BUNDLE ...]

Give an unpruned bundle and its export to compare the two. Each row runs the detector and the
judge at one precision, or in FP32 where export left it out. The GPU's variants are run on the
CPU with FP16 rounding after every operation; TensorRT's own arithmetic is not measured here.
"""

import runpy
import sys
import tempfile
from pathlib import Path

import onnx

from vetcasa.formats.detections import write_detections
from vetcasa.inference import Bundle, load_bundle
from vetcasa.inference.manifest import VariantName
from vetcasa.pipeline.networks import Networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import detect_in, list_sources
from vetcasa.profiles import load_species
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting.recovery import FRAME_PX
from vetcasa_export.exporting.variants import as_deployed, cpu_time_ms
from vetcasa_export.pruning import count_macs

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETS = {
    "visem/12.mp4": ("human", 0.5),
    "bull/stills": ("bull", 1.0),
    "bull/dense": ("bull", 1.0),
    "bull/close": ("bull", 0.3),
    "svia/frames": ("human", 0.5),
}


def score_sets(bundle: Bundle, variant: VariantName) -> dict[str, tuple[float, int]]:
    """F1 and the number of sperm found, by set."""
    backends = []
    for part in bundle.networks.values():
        name = variant if variant in part.manifest.variants else "fp32"
        backends.append(as_deployed(onnx.load_from_string(part.onnx(name)), name))
    networks = Networks(bundle, *backends)
    score = runpy.run_path(str(SHARED / "tools" / "score.py"))["score_detections"]
    results = {}
    for name, (species, um_per_px) in SETS.items():
        source, length_um = SHARED / "data" / name, load_species(species).head_length_um
        observer = Observer(networks, head_length_um=length_um, um_per_px=um_per_px)
        with tempfile.TemporaryDirectory() as scratch:
            found = Path(scratch) / "found.csv"
            counts = write_detections(found, detect_in(observer, list_sources([source])))
            results[name] = score(found, source.with_suffix(".labels.csv"))["f1"], counts["sperm"]
    return results


def variants_of(bundle: Bundle) -> list[VariantName]:
    return list(dict.fromkeys(v for p in bundle.networks.values() for v in p.manifest.variants))


def main() -> None:
    for bundle in map(load_bundle, sys.argv[1:] or [None]):
        macs = count_macs(read_network(bundle), FRAME_PX) / 1e6
        time_ms = cpu_time_ms(bundle, bundle.onnx())
        print(f"\n{bundle.path.name}: {macs:.0f} M multiply-adds and {time_ms:.2f} ms a frame\n")
        print("| F1 (count against FP32) |", " | ".join(SETS), "|")
        print("|---|" + "--:|" * len(SETS))
        results = {}
        for variant in variants_of(bundle):
            results[variant] = score_sets(bundle, variant)
            cells = (
                f"{f1:.4f} ({count / results['fp32'][name][1] - 1:+.1%})"
                for name, (f1, count) in results[variant].items()
            )
            print(f"| {variant} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

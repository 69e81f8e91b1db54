"""What pruning and each precision cost on the real recordings that are kept for scoring.

    python benchmarks/variants.py [BUNDLE ...]

Give an unpruned bundle and its export to compare the two. Each row runs the detector and the
follower at one precision, or in FP32 where export left it out. The GPU's variants are run on the
CPU with FP16 rounding after every operation; TensorRT's own arithmetic is not measured here.
"""

import sys

from score_sets import SETS, score_sets

from vetcasa.inference import load_bundle
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting.recovery import FRAME_PX
from vetcasa_export.exporting.variants import cpu_time_ms, networks_at, variants_of
from vetcasa_export.pruning import count_macs


def main() -> None:
    for bundle in map(load_bundle, sys.argv[1:] or [None]):
        macs = count_macs(read_network(bundle), FRAME_PX) / 1e6
        time_ms = cpu_time_ms(bundle, bundle.onnx())
        print(f"\n{bundle.path.name}: {macs:.0f} M multiply-adds and {time_ms:.2f} ms a frame\n")
        print("| F1 (count against FP32) |", " | ".join(SETS), "|")
        print("|---|" + "--:|" * len(SETS))
        results = {}
        for variant in variants_of(bundle):
            results[variant] = score_sets(networks_at(bundle, variant))
            cells = (
                f"{each['f1']:.4f} ({each['sperm'] / results['fp32'][name]['sperm'] - 1:+.1%})"
                for name, each in results[variant].items()
            )
            print(f"| {variant} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

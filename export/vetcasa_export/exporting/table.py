"""The table of size, speed and accuracy that export leaves in the bundle."""

from collections.abc import Sequence

from vetcasa_export.exporting.variants import Variant


def markdown_table(rows: Sequence[tuple[str, Variant]]) -> str:
    """Return one line for each network and variant, with that network's own accuracy."""
    sets = list(rows[0][1].accuracy.scores)
    header = ["Network", "Variant", "INT8 layers", "INT8 work", "KiB", "CPU ms"]
    header += [f"{figure}, {name}" for name in sets for figure in ("F1", "Count")]
    lines = [[*header, "Jitter px", "Verdict"], ["---"] * (len(header) + 2)]
    for network, variant in rows:
        scores = variant.accuracy.scores.values()
        lines.append(
            [
                network,
                variant.name + ", retrained" * variant.is_retrained,
                str(variant.int8_layers or "-"),
                f"{variant.int8_share:.0%}" if variant.int8_layers else "-",
                f"{len(variant.model) / 1024:.0f}",
                "-" if variant.cpu_ms is None else f"{variant.cpu_ms:.3g}",
                *(cell for score in scores for cell in (f"{score.f1:.4f}", str(score.found))),
                f"{variant.accuracy.jitter_px:.3f}",
                f"left out: {variant.refusal}" if variant.refusal else "kept",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)

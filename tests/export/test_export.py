"""The gate and the command, on the shipped model with fewer scenes than a real export."""

from dataclasses import replace

import numpy as np
import pytest

from tests.export.networks import lively
from vetcasa.cli import main
from vetcasa.detection.points import OFFSETS, SCORES
from vetcasa.inference import Architecture, Backend, load_bundle
from vetcasa.inference.agreement import TOLERANCE
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.bundling import write_bundle
from vetcasa_export.exporting import gate, stage, variants
from vetcasa_export.exporting.gate import Accuracy, Gate, breach
from vetcasa_export.exporting.recovery import share_of_macs
from vetcasa_export.scoring import Score

LIMITS = {"f1_loss": variants.F1_LOSS, "count_change": variants.COUNT_CHANGE}


@pytest.fixture(scope="module", autouse=True)
def few_scenes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gate, "STILLS", 24)
        patch.setattr(gate, "CLIPS", gate.CLIPS[:1])
        patch.setattr(gate, "CLIP_FRAMES", 3)
        patch.setattr(stage, "CALIBRATION_SCENES", 6)
        patch.setattr(variants, "PROBES", 1)
        patch.setattr(variants, "cpu_time_ms", lambda bundle, model: len(model) / 1e5)
        patch.setattr("vetcasa_export.exporting.recovery.SALIENCY_BATCHES", 1)
        yield


class Spoilt(Backend):
    def __init__(self, bundle, spoil):
        self.backend, self.spoil = OnnxRuntimeBackend(bundle.onnx(), "fp32"), spoil

    def run(self, images):
        maps = self.backend.run(images)
        self.spoil(maps)
        return maps

    def close(self):
        pass


def test_the_gate_sees_sunken_scores_and_shaky_positions():
    bundle, rng = load_bundle(), np.random.default_rng(0)
    check = Gate(bundle.manifest.head_length_px)

    def accuracy(channels, change):
        def spoil(maps):
            maps[:, channels] += change()

        return check.measure(bundle, Spoilt(bundle, spoil))

    original = accuracy(SCORES, lambda: 0)
    assert breach(original, original, **LIMITS) is None
    assert "simulated" in breach(accuracy(SCORES, lambda: -0.7), original, **LIMITS)
    shaky = accuracy(OFFSETS, lambda: rng.normal(0, 0.05))
    assert "jitter" in breach(replace(shaky, scores=original.scores), original, **LIMITS)


def test_each_limit_holds_on_each_set():
    def accuracy(hits=900, found=1000):
        return Accuracy(
            {"simulated": Score(900, 1000, 1000), "labelled": Score(hits, found, 1000)}, 0.1
        )

    assert breach(accuracy(896), accuracy(), **LIMITS) is None
    assert "labelled F1 falls" in breach(accuracy(894), accuracy(), **LIMITS)
    assert "count moves by +0.8%" in breach(accuracy(904, 1008), accuracy(), **LIMITS)
    blind = Accuracy({"simulated": Score(0, 0, 1000)}, 0)
    assert "too few cells" in breach(blind, blind, **LIMITS)


def test_sensitive_layers_go_to_float_until_the_gate_passes(monkeypatch):
    monkeypatch.setattr(variants, "for_cpu", variants.for_tensorrt)
    bundle = load_bundle()
    good, bad = (Accuracy({"simulated": Score(hits, 1000, 1000)}, 0.1) for hits in (900, 800))
    verdicts = {"fp16": iter([good]), "int8-gpu": iter([bad, good]), "int8-cpu": iter([bad] * 5)}
    maker = variants.VariantMaker(
        bundle, [bundle.reference_frames()], lambda backend: next(verdicts[backend.variant]), good
    )
    _, _, gpu, cpu = maker.make()
    assert gpu.refusal is None and "F1 falls" in cpu.refusal
    assert 0 < cpu.int8_layers < gpu.int8_layers < len(variants.quantizable_layers(maker._model))


def test_export_ships_what_its_table_keeps_and_refuses_a_harmful_pruning(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(variants, "FLOAT_SHARES", ())
    out = tmp_path / "model"
    options = ["--keep-macs", "0.3", "--steps", "1", "--without", "INT8-GPU"]
    assert main(["export", "default", "--out", str(out), *options]) == 0
    source, exported, table = load_bundle(), load_bundle(out), (out / "variants.md").read_text()
    assert table in capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    assert rows[0][0] == "pruned detector" and "F1 falls" in rows[0][-1]
    assert "int8-gpu" not in table
    assert exported.verifier.manifest == source.verifier.manifest
    for role, part in {"detector": exported, "follower": exported.follower}.items():
        kept = tuple(row[1] for row in rows if row[0] == role and row[-1] == "kept")
        assert part.manifest.variants == kept and kept[:2] == ("fp32", "fp16")
        assert part.manifest.variant_errors.keys() == set(kept)
        assert 0 < part.manifest.variant_errors["fp16"] < TOLERANCE / 2
        assert len(list(part.path.glob("model*.onnx"))) == len(kept)
        listed = {name for name in kept if role == "follower" and name != "int8-cpu"}
        assert set(filter(part.has_shortlist, kept)) == listed
        assert len(list(part.path.glob("*.onnx"))) == len(kept) + len(listed)
        assert part.manifest.cpu_variant in kept
        assert part.onnx() == source.networks[role].onnx()


@pytest.fixture
def untrained(tmp_path):
    shipped, options = load_bundle(), {"stem": 16, "fine": 32, "coarse": 32, "depth": 0}
    architecture = Architecture(name="points", options=options)
    manifest = shipped.manifest.model_copy(update={"architecture": architecture})
    network = lively("points", **options)
    return write_bundle(network, manifest, tmp_path / "model", shipped.reference_frames())


def test_a_model_that_finds_nothing_is_left_as_it_is(untrained, capsys):
    assert main(["export", str(untrained.path), "--out", str(untrained.path)]) == 0
    assert "too few" in capsys.readouterr().err
    exported = load_bundle(untrained.path).manifest
    assert (exported.checksums, exported.variants) == (untrained.manifest.checksums, ("fp32",))


def test_a_pruning_that_holds_is_kept_and_not_repeated(untrained, tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "LEAST_HITS", 0)
    monkeypatch.setattr(stage, "breach", lambda *accuracies, **limits: None)
    out = untrained.path
    arguments = ["export", str(out), "--out", str(out), "--steps", "2"]
    arguments += ["--without", "int8-gpu", "--without", "int8-cpu"]
    assert main(arguments) == 0
    pruned = load_bundle(out)
    assert share_of_macs(pruned) <= 0.55
    assert "left out: pruned to" in (out / "variants.md").read_text()
    assert pruned.manifest.training["from"] == untrained.manifest.training
    assert list(tmp_path.iterdir()) == [out]
    assert main(arguments) == 0
    assert load_bundle(out) == pruned


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent: is not a model bundle"),
        (["default", "--keep-macs", "55"], "55 is not a share"),
        (["default", "--keep-macs", "nan"], "nan is not a share"),
        (["default", "--max-f1-loss", "-1"], "is not from 0 to 1"),
        (["default", "--data", "."], "give --species"),
        (["default", "--without", "fp32"], "fp32 cannot be left out"),
        ([str(BUILT_IN_FOLDER / "appearance")], "is not a detector"),
    ],
)
def test_bad_input_is_one_line(arguments, message, tmp_path, capsys):
    assert main(["export", *arguments, "--out", str(tmp_path / "model")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())

"""The papers' detectors on one set of data and one budget, beside the shipped detector.

python benchmarks/visem_pictures.py DATA/visem PICTURES
python benchmarks/papers.py train DATA OUT PICTURES STEPS [RECIPE...]
python benchmarks/papers.py pace DATA OUT PICTURES [RECIPE...]
python benchmarks/papers.py detectors DATA OUT
python benchmarks/papers.py pairings DATA OUT

`train` leaves in OUT/RECIPE each stage's model and what it found. `pace` times a step on
the CPU. The others print the tables.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count, groupby, islice
from pathlib import Path
from time import thread_time

import cv2
import numpy as np
import onnx
import torch
from score_sets import SETS, labels_of
from torch import nn

from vetcasa.capture import open_clip
from vetcasa.core.records import CellClass
from vetcasa.detection import Detector
from vetcasa.detection.boxes import calibrated
from vetcasa.formats.mot import read_tracks
from vetcasa.inference import Backend, Bundle, Manifest
from vetcasa.inference.backend import time_per_image_ms
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.pipeline.linking import link_detections
from vetcasa.pipeline.networks import Networks, open_networks
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import read_network
from vetcasa_export.evaluate.detections import read_objects, score_detections
from vetcasa_export.evaluate.similarity import nearness
from vetcasa_export.evaluate.tracks import score_tracks
from vetcasa_export.exporting.quantizing import for_cpu, quantizable_layers
from vetcasa_export.exporting.recovery import FRAME_PX
from vetcasa_export.onnx_graph import to_onnx
from vetcasa_export.pruning import prune
from vetcasa_export.scoring import Score, match
from vetcasa_export.torch_backend import TorchBackend
from vetcasa_export.training.loop import Learner
from vetcasa_export.training.pictures import load_pictures
from vetcasa_export.training.recipe import MANIFEST_KEYS, load_recipe
from vetcasa_export.training.run import Run
from vetcasa_export.training.scenes import Scenes

PAIRED_TRACKER = {
    "yolov5s-sa": None,
    "spermyolov8-e": "trackevd",
    "iegs-yolo": "botsort",
    "yolov3-p2": "sort",
}
STAGES = ("trained", "pruned", "int8")
FRAME_STEPS = dict(zip(SETS, (20, 3, 10, 10, 1), strict=True))
"""Every how many frames of each set to score: INT8 has to run on a CPU."""
CLIP = "visem/12.mp4"
CROP_PX, REUSE = 192, 12
KEEP_MACS, RECOVERY_SHARE = 0.7, 0.15
LEAST_SCORE, MOST_BOXES = 0.05, 1000
"""Average precision needs the doubtful boxes too. No frame holds half that many cells."""
THRESHOLDS = np.arange(2, 13) / 20
UNSEEN_SEED, UNSEEN_SCENES, CALIBRATION_SCENES = 2**31 + 7, 128, 16


def clip_frames(path: Path) -> Iterator[np.ndarray]:
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def set_frames(data: Path, name: str) -> Iterator[tuple[tuple[str, int], np.ndarray]]:
    """The frames to score, each with its source and index as the labels give them."""
    step = FRAME_STEPS[name]
    if (data / name).is_dir():
        for path in sorted((data / name).glob("*.jpg"))[::step]:
            yield (path.name, 0), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    else:
        clip = data / name
        for index, frame in islice(enumerate(clip_frames(clip)), 0, None, step):
            yield (clip.name, index), frame


def detect(networks: Networks, frames, head_px: float) -> np.ndarray:
    """Rows of the frame's number, x, y, w, h and uncalibrated score, for each candidate."""
    manifest = networks.bundle.manifest
    lenient = manifest.thresholds | {"even": 0.5, "candidate": LEAST_SCORE, "sperm": LEAST_SCORE}
    bundle = replace(networks.bundle, manifest=manifest.model_copy(update={"thresholds": lenient}))
    detector = Detector(bundle, networks.detector, head_length_px=head_px)
    numbers, rows = count(), []
    for _, alike in groupby(frames, np.shape):
        while batch := list(islice(alike, networks.detector.batch)):
            for found in detector.find(batch):
                found = found[np.flatnonzero(found.classes == CellClass.SPERM)[:MOST_BOXES]]
                rows.append(np.c_[np.full(len(found), next(numbers)), found.xywh, found.scores])
    return np.concatenate(rows, dtype=np.float32)


def detect_in_sets(networks: Networks, data: Path) -> dict[str, np.ndarray]:
    return {
        name: detect(networks, (f for _, f in set_frames(data, name)), SETS[name].head_length_px)
        for name in SETS
    }


class Trial:
    """One recipe. Every trial draws the same scenes in the same order."""

    def __init__(self, name: str, data: Path, out: Path, pictures: Path, steps: int) -> None:
        recipe = load_recipe(name)
        budget = recipe.gpu.model_copy(update={"crop_px": CROP_PX, "reuse": REUSE})
        self.recipe = recipe = recipe.model_copy(update={"gpu": budget, "cpu": budget})
        labelled, _ = load_pictures([pictures], recipe.classes, SETS[CLIP].head_length_px)
        self.run, self.data, self.out = Run(recipe, labelled, steps), data, out / name
        self.out.mkdir(parents=True, exist_ok=True)
        scenes = Scenes(256, recipe.head_length_px, labelled, recipe.real_share, UNSEEN_SEED)
        self.unseen = list(islice(scenes, UNSEEN_SCENES))
        self.network = build_network(recipe.architecture.name, **recipe.architecture.options)

    def _with(self, backend: Backend) -> Networks:
        fields = {key: getattr(self.recipe, key) for key in MANIFEST_KEYS}
        manifest = Manifest(task="detect", strides=self.network.strides, **fields)
        return Networks(Bundle(self.out, manifest), backend)

    def _best_threshold(self, networks: Networks) -> float:
        """On fresh scenes of the kinds trained on. The score sets have no say."""
        images = (scene.image for scene in self.unseen)
        rows = detect(networks, images, self.recipe.head_length_px.target)

        def f1(threshold: float) -> float:
            total = Score()
            for number, scene in enumerate(self.unseen):
                found = rows[(rows[:, 0] == number) & (rows[:, 5] >= threshold), 1:3]
                heads = (scene.classes == 0) | (scene.classes == CellClass.CLUSTER) & scene.exact
                total += Score(len(match(found, scene.boxes[heads])[0]), len(found), heads.sum())
            return total.f1

        return max(THRESHOLDS, key=f1)

    def _record(self, stage: str, backend: Backend, **more: np.ndarray) -> None:
        networks = self._with(backend)
        if stage != "int8":
            self.threshold = self._best_threshold(networks)
        np.savez_compressed(
            self.out / f"{stage}.npz",
            threshold=self.threshold,
            parameters=sum(parameter.numel() for parameter in self.network.parameters()),
            steps=self.run.budget.detector.steps,
            **detect_in_sets(networks, self.data),
            **more,
        )

    def _fit(self) -> None:
        self.run.fit_detector(self.network, report=lambda line: print(self.recipe.name, line))

    def train(self) -> None:
        self._fit()
        backend = TorchBackend(self.network)
        frames = clip_frames(self.data / CLIP)
        clip = detect(self._with(backend), frames, SETS[CLIP].head_length_px)
        self._record("trained", backend, clip=clip[clip[:, 5] >= THRESHOLDS[0]])

    def prune(self) -> None:
        losses = self.run.losses(8)
        self.network = prune(self.network, keep_macs=KEEP_MACS, size=FRAME_PX, losses=losses)
        budget = self.run.budget
        gentler = {"learning_rate": budget.detector.learning_rate / 4}
        schedule = budget.detector.scaled(RECOVERY_SHARE).model_copy(update=gentler)
        self.run.budget = budget.model_copy(update={"detector": schedule})
        self._fit()
        self._record("pruned", TorchBackend(self.network))

    def export(self, stage: str) -> onnx.ModelProto:
        model = to_onnx(self.network, self.recipe.input)
        onnx.save(model, self.out / f"{stage}.onnx")
        return model

    def quantize(self) -> None:
        frames = [scene.image[None, None] for scene in self.unseen[:CALIBRATION_SCENES]]
        model = in_int8(self.network, self.export("pruned"), frames)
        (self.out / "int8.onnx").write_bytes(model)
        self._record("int8", OnnxRuntimeBackend(model, "int8-cpu", threads=4))


def in_int8(network: nn.Module, model: onnx.ModelProto, frames: list[np.ndarray]) -> bytes:
    whole = [name for name, layer in network.named_modules() if layer in network.output_layers]
    return for_cpu(model, quantizable_layers(model, whole), frames).SerializeToString()


def train(data: Path, out: Path, pictures: str, steps: str, *names: str) -> None:
    for name in names or PAIRED_TRACKER:
        trial = Trial(name, data, out, Path(pictures), int(steps))
        trial.train()
        trial.export("trained")
        trial.prune()
        trial.quantize()


def pace(data: Path, out: Path, pictures: str, *names: str) -> None:
    """On one thread and without the rendering: two cores cannot do more than twice this."""
    torch.set_num_threads(1)
    for name in names or PAIRED_TRACKER:
        trial = Trial(name, data, out, Path(pictures), 3)
        run, times_s = trial.run, []
        learner = Learner(trial.network, run.objective(trial.network), run.budget.detector)
        for batch in islice(run.batches(), 3):
            start_s = thread_time()
            learner.step(type(batch)(*(column.cpu() for column in batch)))
            times_s.append(thread_time() - start_s)
        step_s = min(times_s)
        print(f"{name}: {step_s:.2f} s a step; {2400 / step_s:.0f} in 20 minutes on two cores")


def score_set(data: Path, name: str, rows: np.ndarray, threshold: float) -> tuple[float, float]:
    """F1 by centres at the threshold, and mAP50 by box overlap over all the candidates."""
    labelled = read_objects(labels_of(data / name))
    keys = [(*key, "sperm") for key, _ in set_frames(data, name)]
    labels = {key: labelled[key] for key in keys}
    found = {key: rows[rows[:, 0] == number, 1:] for number, key in enumerate(keys)}
    total = Score()
    for key, boxes in found.items():
        sure, truth = boxes[boxes[:, 4] >= threshold, :2], labels[key][:, :4]
        total += Score(len(match(sure, truth)[0]), len(sure), len(truth))
    return total.f1, score_detections(found, labels)["map50"]


def frame_time_ms(model: bytes) -> float:
    frames = np.full((1, 1, *FRAME_PX), 128, np.uint8)
    with OnnxRuntimeBackend(model, "fp32") as backend:
        return time_per_image_ms(backend, frames, thread_time)


def print_detector(name: str, data: Path, record: Mapping, model: bytes) -> None:
    scores = (score_set(data, each, record[each], record["threshold"]) for each in SETS)
    cells = [f"{f1:.2f} / {map50:.2f}" for f1, map50 in scores]
    size = f"{record['parameters'] / 1e6:.2f} | {len(model) / 1e6:.1f}"
    print(f"| {name} | {' | '.join(cells)} | {size} | {frame_time_ms(model):.1f} |", flush=True)


def detectors(data: Path, out: Path, *names: str) -> None:
    print(f"| Model | {' | '.join(SETS)} | Parameters (M) | File (MB) | ms |")
    print("|---|" + "--:|" * (len(SETS) + 3))
    for name in names or ["shipped", *PAIRED_TRACKER]:
        if name != "shipped":
            for stage in STAGES:
                record, model = np.load(out / name / f"{stage}.npz"), out / name / f"{stage}.onnx"
                print_detector(f"{name}, {stage}", data, record, model.read_bytes())
            continue
        with open_networks(backend="cpu") as networks:
            bundle, record = networks.bundle, detect_in_sets(networks, data)
        record["threshold"] = bundle.manifest.thresholds["sperm"]
        record["parameters"] = sum(p.numel() for p in read_network(bundle).parameters())
        print_detector(name, data, record, bundle.onnx(bundle.manifest.cpu_variant))


def pairings(data: Path, out: Path, *names: str) -> None:
    """Each detector's boxes over its threshold, through `vetcasa track` with the video."""
    video, truth = data / CLIP, read_tracks(data / "visem/12.gt.txt", 1).points
    fps, um_per_px = open_clip(video).fps, SETS[CLIP].um_per_px
    print("| Detector | Tracker | HOTA | MOTA | IDF1 | ID switches |\n|---|---|--:|--:|--:|--:|")
    for name in names or PAIRED_TRACKER:
        record, listing = np.load(out / name / "trained.npz"), out / name / "12.det.txt"
        frame, x, y, w, h, score = record["clip"][record["clip"][:, 5] >= record["threshold"]].T
        score = calibrated(score, record["threshold"])
        columns = np.c_[frame + 1, np.full_like(frame, -1), x - w / 2, y - h / 2, w, h, score]
        np.savetxt(listing, columns, "%g", ",")
        for tracker in filter(None, (PAIRED_TRACKER[name], "casa")):
            tracks = link_detections(listing, tracker, fps=fps, um_per_px=um_per_px, video=video)
            scores = score_tracks(tracks.points, truth, nearness)
            cells = " | ".join(f"{scores[key]:.3f}" for key in ("hota", "mota", "idf1"))
            print(f"| {name} | {tracker} | {cells} | {scores['id_switches']} |", flush=True)


if __name__ == "__main__":
    command, data, out, *rest = sys.argv[1:]
    commands = {"train": train, "pace": pace, "detectors": detectors, "pairings": pairings}
    commands[command](Path(data), Path(out), *rest)

"""Times Ultralytics' tracking pipelines. `main_job.py` runs this in the peers' own environment.

    ultralytics_peer.py export VIDEO WORK
    ultralytics_peer.py time VIDEO MODEL TRACKER LABELS.csv FRAMES

The networks are untrained, which does not change their speed. So that the tracker still has real
work, it is handed the labelled boxes of each frame: what a perfect detector would find. Every
choice favours the peer: one class, no padding of 640 x 480 to a square, hardly a box for NMS
to suppress, no drawing or saving, and neither start-up nor warm-up in the time.
"""

import json
import os
import shutil
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", NNCF_CI="1", CI="true")

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

SIZE = (480, 640)
WARM_UP_FRAMES = 30
EXPORTS: dict[str, tuple[str, dict[str, Any]]] = {
    "yolo11n.onnx": ("yolo11n", {"format": "onnx"}),
    "yolo26n_openvino_model": ("yolo26n", {"format": "openvino"}),
    "yolo26n_int8_openvino_model": ("yolo26n", {"format": "openvino", "quantize": 8}),
}


def export(video: str, work: Path) -> None:
    images = work / "images"
    images.mkdir(exist_ok=True)
    reader = cv2.VideoCapture(video)
    frames = [reader.read()[1] for _ in range(8)]
    for index, frame in enumerate(frames):
        cv2.imwrite(str(images / f"{index}.jpg"), frame)
    data = work / "data.yaml"
    data.write_text(f"path: {work}\ntrain: images\nval: images\nnames: [sperm]\n")
    for name, (architecture, options) in EXPORTS.items():
        torch.manual_seed(0)
        network = DetectionModel(f"{architecture}.yaml", nc=1, verbose=False)
        settle_batch_norm(network, torch.from_numpy(np.stack(frames[:2])).permute(0, 3, 1, 2) / 255)
        weights = work / f"{architecture}.pt"
        torch.save({"model": network, "train_args": {"task": "detect"}}, weights)
        shutil.move(YOLO(weights).export(imgsz=SIZE, data=str(data), **options), work / name)


def settle_batch_norm(network: torch.nn.Module, images: torch.Tensor) -> None:
    """Without real statistics, activations fade to denormal numbers, which are slow."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(images)
    network.eval()


def time_tracking(
    video: str, model: str, tracker: str, labels: str, frames: int
) -> dict[str, float]:
    rows = np.loadtxt(labels, delimiter=",", skiprows=1)
    corners = np.c_[rows[:, 3:5] - rows[:, 5:] / 2, rows[:, 3:5] + rows[:, 5:] / 2]
    table = torch.tensor(np.c_[corners, np.full(len(rows), 0.9), np.zeros(len(rows))]).float()
    boxes = iter([table[rows[:, 0] == frame] for frame in range(int(rows[:, 0].max()) + 1)])

    def hand_over_labels(predictor: Any) -> None:
        predictor.results[0].update(boxes=next(boxes))

    yolo = YOLO(model, task="detect")
    yolo.add_callback("on_predict_postprocess_end", hand_over_labels)  # ahead of the tracker's
    results = yolo.track(video, stream=True, tracker=tracker, imgsz=SIZE, verbose=False)
    for _ in islice(results, WARM_UP_FRAMES):
        pass
    start_s = time.perf_counter()
    tracked = [len(result.boxes) * result.boxes.is_track for result in islice(results, frames)]
    return {
        "ms_per_frame": 1000 * (time.perf_counter() - start_s) / len(tracked),
        "tracked_per_frame": float(np.mean(tracked)),
    }


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(sys.argv[2], Path(sys.argv[3]))
    else:
        print(json.dumps(time_tracking(*sys.argv[2:6], frames=int(sys.argv[6]))))

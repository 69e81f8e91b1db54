"""Write the VISEM-Tracking clips that may be trained on as pictures with YOLO labels.

python benchmarks/visem_pictures.py VISEM_DIR OUT_DIR
"""

import sys
from pathlib import Path

import cv2
import numpy as np

TRAINING_CLIPS = {"11": 3, "19": 2, "36": 2, "52": 9}
"""Every how many frames to keep, so that each clip weighs about as much as the cells it shows."""


def main(visem: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "classes.txt").write_text("sperm\ncluster\npinhead\n")
    for clip, step in TRAINING_CLIPS.items():
        rows = np.loadtxt(visem / "tracks" / f"{clip}.csv", delimiter=",", skiprows=1)
        video = cv2.VideoCapture(str(visem / f"{clip}.mp4"))
        for index in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT))):
            frame = video.read()[1]
            labels = rows[rows[:, 0] == index, 2:]
            if index % step or not len(labels):
                continue
            stem = out / f"clip{clip}_{index:04}"
            cv2.imwrite(f"{stem}.bmp", cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
            np.savetxt(f"{stem}.txt", labels / [1, *frame.shape[1::-1] * 2], "%g")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

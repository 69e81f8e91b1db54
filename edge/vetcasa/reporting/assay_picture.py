"""The picture of an assay's field: each head outlined, numbered and coloured by its label."""

from collections.abc import Sequence

import cv2
import numpy as np

from vetcasa.morphology.aligning import Picture
from vetcasa.morphology.cells import INTACT, LIVE, UNCLEAR, Cell
from vetcasa.morphology.classifier import NON_SPERM
from vetcasa.pipeline.assaying import AssayMethod
from vetcasa.reporting.drawing import SHIFT, SIDE_PX, encode_jpeg, legend
from vetcasa.results.stills import SOUND_HEADS

# Blue, green, red. They stay apart for the colour-blind.
SOUND, FAULTY, UNCLASSIFIED = (255, 255, 0), (0, 150, 255), (235, 235, 235)
_NAMES = {
    "heads": ("normal head", "abnormal head"),
    "acrosome": ("intact", "reacted"),
    "viability": ("live", "dead"),
}


def field_jpeg(
    picture: Picture, cells: Sequence[Cell], method: AssayMethod, *, confirmed: bool = False
) -> bytes:
    """Draw a still with its heads outlined. An unmeasured head has a broken outline."""
    longer = max(picture.shape[:2])
    zoom = float(np.clip(longer, *SIDE_PX)) / longer
    if longer * 1.1 >= SIDE_PX[0] > longer:
        zoom = 1.0
    smoothing = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    image = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=smoothing)
    for number, cell in enumerate(cells, 1):
        colour = SOUND if cell.label in (*SOUND_HEADS, INTACT, LIVE) else FAULTY
        colour = UNCLASSIFIED if cell.label in (None, UNCLEAR, NON_SPERM) else colour
        points, centre = np.array(cell.outline_px) * zoom, np.array([cell.x, cell.y]) * zoom
        if method.assay != "heads":  # the rim is what these assays judge, so it stays in sight
            points += 5 * (points - centre) / np.hypot(*(points - centre).T)[:, None]
        line = np.round((points - 0.5) * 2**SHIFT).astype(np.int32)
        whole = cell.size is not None or method.assay != "heads"
        pieces = [line] if whole else list(line.reshape(-1, 2, 2))
        cv2.polylines(image, pieces, whole, colour, 1, cv2.LINE_AA, SHIFT)
        corner = np.clip(points.max(axis=0), 12, np.array(image.shape[1::-1]) - (24, 2))
        place = corner.astype(int).tolist()
        for ink, thickness in (((0, 0, 0), 3), (colour, 1)):
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(image, str(number), place, font, 0.45, ink, thickness, cv2.LINE_AA)
    prefix = "" if confirmed or method.reports_itself else "proposed: "
    sound, faulty = (prefix + name for name in _NAMES[method.assay])
    colours = {sound: SOUND, faulty: FAULTY, "not classified": UNCLASSIFIED}
    strip = legend(image.shape[1], zoom / method.um_per_px, colours)
    return encode_jpeg(np.concatenate([image, strip]))

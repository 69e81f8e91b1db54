import numpy as np
from numpy.typing import NDArray

from vetcasa_native.tracking.published.ocsort import OcSort

class TrackEvd(OcSort):
    def __init__(self, fps: float, width: int) -> None: ...
    @property
    def min_score(self) -> float: ...
    def describe(self, vectors: NDArray[np.float32]) -> None: ...

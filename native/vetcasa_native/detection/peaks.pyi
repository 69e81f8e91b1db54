import numpy as np
from numpy.typing import NDArray

def find_peaks(
    logits: NDArray[np.float32],
    offsets: NDArray[np.float32],
    stride: float,
    floor: float,
    radius: float,
    threshold: float,
) -> NDArray[np.float32]: ...
def find_listed_peaks(
    listed: NDArray[np.float32],
    first_part: int,
    shape: tuple[int, ...],
    stride: float,
    floor: float,
    radius: float,
    threshold: float,
) -> NDArray[np.float32]: ...
def boxes_at(
    points: NDArray[np.float32], log_sizes: NDArray[np.float32], stride: float
) -> NDArray[np.float32]: ...

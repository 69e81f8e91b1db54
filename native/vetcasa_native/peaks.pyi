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

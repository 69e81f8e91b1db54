import numpy as np
from numpy.typing import NDArray

def pair_nearest(
    points: NDArray[np.float32], others: NDArray[np.float32], reach: float
) -> NDArray[np.intp]: ...
def nearby_scores(
    points: NDArray[np.float32], others: NDArray[np.float32], reach: float
) -> NDArray[np.float32]: ...

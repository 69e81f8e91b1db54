import numpy as np
from numpy.typing import NDArray

def splat(
    layers: NDArray[np.float32],
    x: NDArray[np.float32],
    y: NDArray[np.float32],
    layer: NDArray[np.int32],
    real: NDArray[np.float32],
    imaginary: NDArray[np.float32],
) -> None: ...

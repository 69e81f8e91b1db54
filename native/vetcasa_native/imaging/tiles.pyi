from typing import Any

import numpy as np
from numpy.typing import NDArray

def normalise_tiles(
    pixels: NDArray[Any], side: int, strong_grey: float, quantile: float
) -> NDArray[np.uint8]: ...

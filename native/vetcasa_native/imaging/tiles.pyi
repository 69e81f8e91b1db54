from typing import Any

import numpy as np
from numpy.typing import NDArray

def tile_levels(pixels: NDArray[Any], side: int) -> NDArray[np.float32]: ...
def stretch(pixels: NDArray[Any], bands: NDArray[Any], side: int) -> NDArray[np.uint8]: ...

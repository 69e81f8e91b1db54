from typing import Any

import numpy as np
from numpy.typing import NDArray

def shrink_rows(pixels: NDArray[Any], rows: int) -> NDArray[Any]: ...
def sample_patterns(
    pixels: NDArray[Any],
    poses: NDArray[np.float32],
    pattern: NDArray[np.float32],
    samples: NDArray[Any],
) -> None: ...

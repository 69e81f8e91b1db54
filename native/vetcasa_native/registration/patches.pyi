import numpy as np
from numpy.typing import NDArray

PATCH_PX: int

def find_patches(
    picture: NDArray[np.uint8],
    filters: NDArray[np.float32],
    contrasts: NDArray[np.float32],
    expected: NDArray[np.complex128],
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]: ...
def tile_detail(picture: NDArray[np.uint8], tiles: int) -> NDArray[np.float64]: ...

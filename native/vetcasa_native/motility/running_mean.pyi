import numpy as np
from numpy.typing import NDArray

def measure(
    times_s: NDArray[np.float64],
    positions_um: NDArray[np.complex128],
    first: NDArray[np.intp],
    last: NDArray[np.intp],
    points: int,
) -> NDArray[np.float64]: ...

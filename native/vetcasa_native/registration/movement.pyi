import numpy as np
from numpy.typing import NDArray

def find_movement(
    times_s: NDArray[np.float64],
    positions_um: NDArray[np.complex128],
    first: NDArray[np.intp],
    last: NDArray[np.intp],
    diffusion_um2_s: float,
    max_noise_um: float,
    velocity_um_s: NDArray[np.complex128],
    spreads_um: NDArray[np.float64],
    verdicts: NDArray[np.uint8],
) -> None: ...

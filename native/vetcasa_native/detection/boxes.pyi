import numpy as np
from numpy.typing import NDArray

def decode(
    output: NDArray[np.float32], planes: NDArray[np.intc], threshold: float
) -> NDArray[np.float32]: ...
def suppress(rows: NDArray[np.float32], limit: float) -> NDArray[np.bool_]: ...

import numpy as np
from numpy.typing import NDArray

def assign(gains: NDArray[np.float32]) -> list[int]: ...

import numpy as np
from numpy.typing import NDArray

def format_rows(rows: NDArray[np.float64], places: bytes, ending: bytes) -> bytes: ...

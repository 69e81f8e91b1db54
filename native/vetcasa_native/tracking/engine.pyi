import numpy as np
from numpy.typing import NDArray

class BadRow(ValueError): ...
class PileUp(ValueError): ...

def check_rows(xyxy: NDArray[np.float32], scores: NDArray[np.float32]) -> int: ...

class Engine:
    def update(
        self,
        xyxy: NDArray[np.float32],
        scores: NDArray[np.float32],
        offsets: NDArray[np.complex128] | None,
        time_s: float,
        index: int,
        ids: NDArray[np.int32],
    ) -> int: ...
    def take(self) -> bytes: ...
    def finish(self) -> bytes: ...

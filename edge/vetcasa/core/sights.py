"""What a field's page shows besides its counted tracks. No value depends on it, and it is not kept.

Pictures and positions are those of the counted area, without any black bars.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

REJECTED = np.dtype(
    [
        ("frame", np.int32),
        ("x", np.float32),
        ("y", np.float32),
        ("kind", np.uint8),  # a `CellClass`
    ]
)


@dataclass(frozen=True, slots=True)
class Sights:
    pictures: dict[int, bytes] = field(default_factory=dict)
    """JPEGs of some frames that were used, by index."""
    left_out: dict[int, bytes] = field(default_factory=dict)
    """The same of some that were not."""
    rejected: NDArray[Any] = field(default_factory=lambda: np.empty(0, REJECTED))
    """The objects that were found and not counted as free sperm, in order of frame."""
    last_frame: int | None = None
    """Up to which `rejected` is whole, if there were too many to keep."""

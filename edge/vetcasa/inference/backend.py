"""What every back end offers."""

from abc import ABC, abstractmethod
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.uint8]
"""Grey images as (count, 1, rows, columns)."""
Outputs = NDArray[np.float32]
"""The network's raw output, one entry per image."""

AnyBackend = TypeVar("AnyBackend", bound="Backend")


class Backend(ABC):
    """Runs one network. Threads may share it."""

    name: str
    variant: str
    batch: int = 1
    """The number of images a call at which it is fastest."""

    @abstractmethod
    def run(self, images: Images) -> Outputs:
        """Run any number of images whose size suits the manifest's `input`."""

    @abstractmethod
    def close(self) -> None:
        """Free the memory that it holds."""

    def __enter__(self: AnyBackend) -> AnyBackend:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

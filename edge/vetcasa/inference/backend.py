"""What every back end offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.inference.manifest import VariantName

Images = NDArray[np.uint8]
"""Grey images as (count, 1, rows, columns)."""
Outputs = NDArray[np.float32]
"""The network's raw output, one entry per image."""

AnyBackend = TypeVar("AnyBackend", bound="Backend")


class BackendError(InputError):
    """A back end that is installed does not work."""

    def __init__(self, source: str, cause: str) -> None:
        super().__init__(source, cause, "run vetcasa doctor, or use --backend cpu")


class Backend(ABC):
    """Runs one network. Threads may share it."""

    name: str
    variant: VariantName
    batch: int = 1
    """The number of images a call at which it is fastest."""
    has_shortlist: bool = False
    """Whether `run_shortlist` is worth calling."""

    @abstractmethod
    def run(self, images: Images) -> Outputs:
        """Run any number of images whose size suits the manifest's `input`."""

    def run_shortlist(self, images: Images) -> Outputs | None:
        """Run the shortlist graph on resized frames, or return None if none takes their size."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Free the memory that it holds."""

    def __enter__(self: AnyBackend) -> AnyBackend:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def time_per_image_ms(
    backend: Backend, images: Images, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the median over half a second of calls, copies included."""
    for _ in range(3):  # buffers are sized, and a GPU's graph is captured, in the first calls
        backend.run(images)
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        start = clock()
        backend.run(images)
        times.append(clock() - start)
    return 1000 * float(np.median(times)) / len(images)


def power_of_two_from(count: int) -> int:
    return 1 << (count - 1).bit_length()


def tiled(images: Images, shape: tuple[int, ...]) -> Images:
    """Images repeated or cut to a shape."""
    if images.shape == shape:
        return images
    extra = [(0, max(0, wanted - size)) for wanted, size in zip(shape, images.shape, strict=True)]
    return np.ascontiguousarray(np.pad(images, extra, "wrap")[tuple(map(slice, shape))])

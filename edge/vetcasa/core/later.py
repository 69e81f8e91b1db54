"""How a stage starts a job whose result it needs only later. The pipeline says where it runs."""

from collections.abc import Callable
from typing import Protocol, TypeVar

Result = TypeVar("Result")


class Later(Protocol):
    def __call__(self, job: Callable[[], Result], /) -> Callable[[], Result]:
        """Start the job, and return a function that waits for its result."""


def at_once(job: Callable[[], Result], /) -> Callable[[], Result]:
    """Do the job in the caller's thread."""
    result = job()
    return lambda: result

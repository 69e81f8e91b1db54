"""Sharing frames out among the cores."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8  # the thread that decodes and tracks cannot feed more
PIXELS_IN_WORK = 20_000_000  # a network's memory grows with the pixels that it holds at once
PIXELS_QUEUED = 4_000_000
MAX_QUEUED_PER_WORKER = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], *, cores: int, pixels_per_item: int
) -> Generator[Result, None, None]:
    """Map in threads, while the caller's thread makes items and uses results.

    Only a few items are drawn ahead. Closing the generator, or any error, stops the threads.
    """
    workers = max(1, min(cores, MAX_WORKERS, PIXELS_IN_WORK // pixels_per_item))
    queued = max(1, min(MAX_QUEUED_PER_WORKER * workers, PIXELS_QUEUED // pixels_per_item))
    pending: deque[Future[Result]] = deque()
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its pool would spin on cores that are already busy
    pool = ThreadPoolExecutor(workers, thread_name_prefix="vetcasa")
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= workers + queued:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)

"""Sharing frames out among the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import cv2

from vetcasa.core.later import Later, at_once

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8  # decoding and tracking, which are serial, cannot feed more
PIXELS_IN_WORK = 20_000_000  # a network's memory grows with the pixels that it holds at once
PIXELS_QUEUED = 16_000_000
MAX_QUEUED_PER_WORKER = 2


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def aside(cores: int) -> Iterator[Later]:
    """Give a way to start long jobs beside the stream of frames, on up to half of the cores."""
    if cores == 1:
        yield at_once
        return
    pool = ThreadPoolExecutor(min(cores, MAX_WORKERS) // 2, thread_name_prefix="vetcasa")
    try:
        yield lambda job: pool.submit(job).result
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], *, cores: int, pixels_per_item: int
) -> Generator[Result, None, None]:
    """Map in threads, which also take turns to draw the items. The caller's only uses results.

    Only a few items are drawn ahead. Closing the generator, or any error, stops the threads.
    """
    workers = max(1, min(cores, MAX_WORKERS, PIXELS_IN_WORK // pixels_per_item))
    queued = max(1, min(MAX_QUEUED_PER_WORKER * workers, PIXELS_QUEUED // pixels_per_item))
    source, turn, stopped = iter(items), threading.Lock(), threading.Event()

    def do_next(own_turn: threading.Lock, next_turn: threading.Lock) -> list[Result]:
        try:
            own_turn.acquire()
            drawn = [] if stopped.is_set() else list(islice(source, 1))
        finally:
            next_turn.release()
        return [work(item) for item in drawn]

    pending: deque[Future[list[Result]]] = deque()
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its pool would spin on cores that are already busy
    pool = ThreadPoolExecutor(workers, thread_name_prefix="vetcasa")
    try:
        while True:
            while len(pending) < workers + queued:
                own_turn, turn = turn, threading.Lock()
                turn.acquire()
                pending.append(pool.submit(do_next, own_turn, turn))
            if not (done := pending.popleft().result()):
                return
            yield done.pop()
    finally:
        stopped.set()  # a task that was cancelled would never pass on its turn
        pool.shutdown()
        cv2.setNumThreads(opencv_threads)

import sys
import threading
import time
from itertools import count

import cv2
import pytest

from vetcasa.pipeline.workers import aside, map_in_order


def workers_alive():
    return [thread for thread in threading.enumerate() if thread.name.startswith("vetcasa")]


@pytest.mark.parametrize("cores", [1, 2, 64])
def test_results_keep_their_order(cores):
    def slow_at_times(item):
        time.sleep(0.002 * (item % 5 == 0))
        return item

    assert [*map_in_order(slow_at_times, range(99), cores=cores, pixels_per_item=1)] == [*range(99)]


def test_of_several_errors_the_earliest_item_s_is_raised():
    def items():
        yield from (0, 1)
        raise KeyError

    def fail_slowly(item):
        time.sleep(0.05)
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        list(map_in_order(fail_slowly, items(), cores=4, pixels_per_item=1))


def test_stopping_never_leaves_a_worker_waiting_for_its_turn():
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for _ in range(200):
            naps = map_in_order(time.sleep, [1e-4] * 5, cores=6, pixels_per_item=1)
            assert len(list(naps)) == 5
    finally:
        sys.setswitchinterval(usual_s)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_job_aside_gets_a_thread_only_with_a_core_to_spare(cores):
    with aside(cores) as later:
        assert (later(threading.get_ident)() == threading.get_ident()) == (cores == 1)
    assert not workers_alive()


def test_workers_run_at_once():
    barrier = threading.Barrier(3, timeout=30)
    assert sorted(map_in_order(lambda _: barrier.wait(), "abc", cores=3, pixels_per_item=1)) == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(("pixels", "most"), [(640 * 480, 10), (3840 * 2160, 3), (25_000_000, 2)])
def test_only_a_few_items_are_drawn_ahead(pixels, most):
    items = count()
    results = map_in_order(int, items, cores=2, pixels_per_item=pixels)
    assert next(results) == 0
    results.close()
    assert next(items) <= most
    assert not workers_alive()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("in_work", [True, False])
def test_an_error_reaches_the_caller_and_stops_the_threads(error, in_work):
    def fail(item):
        if item == 20:
            raise error
        return item

    work, items = (fail, count()) if in_work else (int, map(fail, count()))
    before = cv2.getNumThreads()
    with pytest.raises(error):
        list(map_in_order(work, items, cores=2, pixels_per_item=1))
    assert not workers_alive()
    assert cv2.getNumThreads() == before

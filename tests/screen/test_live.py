"""The stream of live pictures."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from vetcasa.core.records import Frame
from vetcasa.screen.routes.live import pictures
from vetcasa.station.sample.live_overlay import Overlay


def plain(level):
    return Frame(level, level / 60, np.full((48, 64), level, np.uint8))


@pytest.mark.parametrize(("marked", "level"), [(plain(3), 3), (None, 9)])
def test_rings_come_with_the_picture_that_they_were_found_in(marked, level):
    station = SimpleNamespace(
        camera=SimpleNamespace(latest=lambda *_: plain(9)),
        live_overlay=SimpleNamespace(newest=lambda: Overlay(frame=marked)),
    )

    async def first():
        stream = pictures(station, seconds=0, rings=True, raw=True).body_iterator
        return await anext(stream)

    assert asyncio.run(first()).endswith(bytes([level]) * 48 * 64)

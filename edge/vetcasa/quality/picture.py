"""Faults in the picture: focus, light and scale."""

from collections.abc import Iterator

from vetcasa.core.notices import Notice
from vetcasa.core.records import Frame, Observation
from vetcasa.profiles import Species


def check_picture(observation: Observation, frame: Frame, species: Species) -> Iterator[Notice]:
    yield from ()

"""Checking a field: what is wrong with it, which values that costs, and what to do."""

from vetcasa.core.measures import Motility
from vetcasa.core.notices import Code, Notice
from vetcasa.core.records import Observation
from vetcasa.profiles import Species
from vetcasa.quality.contents import check_contents
from vetcasa.quality.recording import check_recording

__all__ = ["PICTURE_CODES", "check_field", "check_measures"]

PICTURE_CODES = frozenset({Code.BADLY_LIT, Code.OUT_OF_FOCUS, Code.WRONG_SCALE})
"""The warnings that need the picture. No cut-off changes them, so grading again keeps them."""


def check_field(
    observation: Observation, motility: Motility, species: Species
) -> tuple[Notice, ...]:
    """Return the warnings for one measured field."""
    on_picture: tuple[Notice, ...] = ()
    if observation.first_frame is not None:
        from vetcasa.quality.picture import check_picture  # tracks alone need no OpenCV

        on_picture = tuple(check_picture(observation, observation.first_frame, species))
        assert all(notice.code in PICTURE_CODES for notice in on_picture)
    return on_picture + check_measures(observation, motility)


def check_measures(observation: Observation, motility: Motility) -> tuple[Notice, ...]:
    """Return the warnings that need no picture."""
    return (*check_contents(observation, motility), *check_recording(observation, motility))

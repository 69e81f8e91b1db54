"""Checking a field: what is wrong with it, which values that costs, and what to do."""

from vetcasa.core.measures import Motility
from vetcasa.core.notices import Notice
from vetcasa.core.records import Observation
from vetcasa.profiles import Species
from vetcasa.quality.contents import check_contents
from vetcasa.quality.recording import check_recording

__all__ = ["check_field"]


def check_field(
    observation: Observation, motility: Motility, species: Species
) -> tuple[Notice, ...]:
    """The warnings for one measured field."""
    notices = [*check_contents(observation, motility), *check_recording(observation, motility)]
    if observation.first_frame is not None:
        from vetcasa.quality.picture import check_picture  # tracks alone need no OpenCV

        notices = [*check_picture(observation, observation.first_frame, species), *notices]
    return tuple(notices)

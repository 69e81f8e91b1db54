"""From a tracked field to its measures and its warnings."""

import zlib
from dataclasses import replace

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Observation
from vetcasa.motility import measure_motility
from vetcasa.profiles import Species
from vetcasa.quality import check_field


def measure_field(observation: Observation, species: Species) -> MeasuredField:
    """Measure a field and check it. What only the measuring needed is not kept."""
    if first := observation.first_frame:
        from vetcasa.quality.picture import measure_head_length  # tracks alone need no OpenCV

        length_um = measure_head_length(observation, first, species)
        observation = replace(observation, head_length_um=length_um)
    motility = measure_motility(observation, species)
    notices = check_field(observation, motility, species)
    checksum = zlib.crc32(first.pixels.tobytes()) if first else None
    kept = replace(observation, checksum=checksum, registration=None, typical_frame=None)
    return MeasuredField(kept, motility, notices)

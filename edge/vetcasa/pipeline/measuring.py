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
    motility = measure_motility(observation, species)
    notices = check_field(observation, motility, species)
    first = observation.first_frame
    checksum = zlib.crc32(first.pixels.tobytes()) if first else None
    kept = replace(observation, checksum=checksum, registration=None, typical_frame=None)
    return MeasuredField(kept, motility, notices)

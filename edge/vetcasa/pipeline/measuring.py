"""From a tracked field to its measures and its warnings."""

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Observation
from vetcasa.motility import measure_motility
from vetcasa.profiles import Species
from vetcasa.quality import judge_field


def measure_field(observation: Observation, species: Species) -> MeasuredField:
    motility = measure_motility(observation, species)
    return MeasuredField(observation, motility, judge_field(observation, motility, species))

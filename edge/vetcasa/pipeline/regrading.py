"""A measured field under another profile, without its video."""

from dataclasses import replace

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.motility import grade_motility, redefine_kinematics
from vetcasa.profiles import Species
from vetcasa.quality import PICTURE_CODES, check_measures


def regrade_field(
    field: MeasuredField, before: Species, species: Species, source: str
) -> MeasuredField:
    """Return what `measure_field` would give with `species`, from what it gave with `before`.

    Another average path needs the field's tracks and registration. Raises `InputError`, naming
    `source`, where only the recording could give the answer.
    """
    seen, motility = field.observation, field.motility
    if motility.flow_um is None:
        cause = "was measured by version 0.1.0, which kept too little to grade it again"
        raise InputError(source, cause, "analyse its recordings again")
    sizes = [f"{each.head_length_um:g} × {each.head_width_um:g} µm" for each in (before, species)]
    if seen.is_filmed and _head_um(before) != _head_um(species):
        cause = f"its cells were sought as heads of {sizes[0]}, and {species.name} has {sizes[1]}"
        remedy = "give the profile the first size, or analyse the recordings again"
        raise InputError(source, cause, remedy)
    if species.running_mean != before.running_mean:
        if seen.is_filmed and seen.registration is None:
            cause = (
                f"{species.name} has another average path, and the store keeps too little for that"
            )
            raise InputError(source, cause, "analyse the recordings again")
        motility = redefine_kinematics(seen, motility, species)
    motility = grade_motility(motility, species, seen.um_per_px)
    on_picture = tuple(notice for notice in field.notices if notice.code in PICTURE_CODES)
    return replace(field, motility=motility, notices=on_picture + check_measures(seen, motility))


def _head_um(species: Species) -> tuple[float, float]:
    return species.head_length_um, species.head_width_um

"""The amounts that a sample reports, and whether its volume can be believed."""

from functools import cache

from vetcasa.core.notices import Code, Notice
from vetcasa.core.quantities import EXTENDER_ADDED, TOTAL_CELLS, VOLUME
from vetcasa.profiles import load_species, species_names
from vetcasa.profiles.models import Range
from vetcasa.results.sample import Sample
from vetcasa.results.values import Value, entered, reported


def check_amounts(
    sample: Sample, values: dict[str, Value]
) -> tuple[dict[str, Value], list[Notice]]:
    """Add the volumes to `values`. One that no ejaculate has is withheld, with the total cells."""
    details = sample.details
    amounts = {VOLUME: details.volume_ml, EXTENDER_ADDED: details.extender_added_ml}
    values = values | {name: entered(name, amount) for name, amount in amounts.items() if amount}
    usual = sample.species.ejaculate_ml or _starting_range(sample.species.name.casefold())
    volume_ml = details.volume_ml
    if not (usual and volume_ml and sample.is_ejaculate) or details.volume_confirmed:
        return values, []
    if usual.minimum <= volume_ml <= usual.maximum:
        return values, []
    message = (
        f"The volume of {volume_ml:g} mL is outside the usual {usual.minimum:g} to "
        f"{usual.maximum:g} for the semen alone. Correct it, or confirm it."
    )
    names = tuple(name for name in (VOLUME, TOTAL_CELLS) if name in values)
    withheld = {name: reported(name, None, values[name].origin) for name in names}
    return values | withheld, [Notice(Code.IMPLAUSIBLE_VOLUME, message, names)]


@cache
def _starting_range(species: str) -> Range | None:
    """For a laboratory's copy of a built-in species that states no range of its own."""
    return load_species(species).ejaculate_ml if species in species_names() else None

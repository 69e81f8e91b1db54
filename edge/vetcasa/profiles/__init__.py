"""Species, chambers and dilutions: the settings that a laboratory owns."""

from vetcasa.profiles.dilution import Dilution, parse_dilution
from vetcasa.profiles.files import chamber_names, load_chamber, load_species, species_names
from vetcasa.profiles.models import Chamber, Gate, Species

__all__ = [
    "Chamber",
    "Dilution",
    "Gate",
    "Species",
    "chamber_names",
    "load_chamber",
    "load_species",
    "parse_dilution",
    "species_names",
]

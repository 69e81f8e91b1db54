"""Species, chambers, dilutions and protocols: the settings that a laboratory owns."""

from vetcasa.profiles.dilution import Dilution, parse_dilution
from vetcasa.profiles.files import (
    chamber_names,
    load_chamber,
    load_protocol,
    load_species,
    protocol_names,
    species_names,
)
from vetcasa.profiles.models import Chamber, Gate, Species
from vetcasa.profiles.protocols import GENERIC, DoseRule, Limit, Protocol

__all__ = [
    "GENERIC",
    "Chamber",
    "Dilution",
    "DoseRule",
    "Gate",
    "Limit",
    "Protocol",
    "Species",
    "chamber_names",
    "load_chamber",
    "load_protocol",
    "load_species",
    "parse_dilution",
    "protocol_names",
    "species_names",
]

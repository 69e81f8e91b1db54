"""Synthetic microscopy with exact truth, for the demo, the tests and training."""

from vetcasa.simulation.field import SimulatedField, simulate_field
from vetcasa.simulation.stills import Still, simulate_still

__all__ = ["SimulatedField", "Still", "simulate_field", "simulate_still"]

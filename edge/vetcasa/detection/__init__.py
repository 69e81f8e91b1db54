"""Finding heads, and telling sperm from debris."""

from vetcasa.detection.census import CensusTaker
from vetcasa.detection.detector import Detector

__all__ = ["CensusTaker", "Detector"]

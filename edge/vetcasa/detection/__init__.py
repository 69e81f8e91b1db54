"""Finding heads, and telling sperm from debris."""

from vetcasa.detection.detector import Detector
from vetcasa.detection.judge import Judge

__all__ = ["Detector", "Judge"]

"""Links each frame's detections into tracks."""

from vetcasa.tracking.parameters import CasaParameters
from vetcasa.tracking.policies import TRACKERS, create_tracker
from vetcasa.tracking.tracker import Tracker

__all__ = ["TRACKERS", "CasaParameters", "Tracker", "create_tracker"]

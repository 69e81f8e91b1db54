"""Links each frame's detections into tracks."""

from vetcasa.tracking.policies import TRACKERS, create_tracker
from vetcasa.tracking.tracker import Tracker

__all__ = ["TRACKERS", "Tracker", "create_tracker"]

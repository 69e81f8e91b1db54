"""Links each frame's detections into tracks."""

from vetcasa.tracking.tracker import TRACKERS, Tracker, create_tracker

__all__ = ["TRACKERS", "Tracker", "create_tracker"]

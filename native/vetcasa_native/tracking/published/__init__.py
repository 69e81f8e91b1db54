"""The published trackers, which match on box overlap."""

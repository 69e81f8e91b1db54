"""The papers' box detectors, their baselines and their losses."""

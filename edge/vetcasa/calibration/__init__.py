"""Measuring the bench itself: its scale from a micrometer, and its count from beads."""

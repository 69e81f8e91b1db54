"""Passes over pixels, for capture and for the simulator."""

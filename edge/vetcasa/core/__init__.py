"""Errors, warning codes, limits, and the records that the stages exchange."""

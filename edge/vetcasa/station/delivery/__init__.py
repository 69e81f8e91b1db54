"""Stored results on their way to files."""

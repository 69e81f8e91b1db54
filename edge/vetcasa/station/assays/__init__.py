"""Assays on colour stills, and the confirming of their cells."""

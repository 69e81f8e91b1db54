"""The laboratory's profiles and scales, and the history of their changes."""

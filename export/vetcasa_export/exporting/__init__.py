"""The export stage: from a trained bundle to the fastest one that keeps its accuracy."""

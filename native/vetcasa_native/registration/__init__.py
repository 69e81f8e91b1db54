"""Finding the same things again in the next frame: patches of picture, and points."""

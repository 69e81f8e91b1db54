"""A comparison with the laboratory's present method, and experiments on many samples."""

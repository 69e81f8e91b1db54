"""A network's outputs turned into points and boxes."""

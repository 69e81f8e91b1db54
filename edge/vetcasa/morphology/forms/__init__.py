"""Droplets, reflexes, bent and coiled tails and loose heads, from a motility field."""

"""Samples with factors of the user's own: tidy tables, subpopulations and plots."""

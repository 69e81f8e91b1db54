"""A sperm analyzer for veterinary semen labs."""

__version__ = "0.1.0"

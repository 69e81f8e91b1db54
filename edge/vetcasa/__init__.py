"""A sperm analyzer for veterinary semen labs."""

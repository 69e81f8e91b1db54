"""Limits, verdicts, doses and pools: whether semen may leave the laboratory."""

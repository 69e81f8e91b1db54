"""The daily check, with a reference clip or with beads."""

"""casa, the default tracker, which matches on the likelihood of a sperm's motion."""

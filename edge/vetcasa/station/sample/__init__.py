"""The sample on the bench: its details, its fields, and their review."""

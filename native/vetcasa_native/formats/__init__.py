"""Writing large tables as text."""

"""What the commands do, for Python. `vetcasa` offers each call by name, and imports it late."""

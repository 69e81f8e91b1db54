"""The compiled loops. The Python functions beside them in `vetcasa` validate and document."""

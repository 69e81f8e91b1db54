"""From a sample's fields and entries to its values, intervals and warnings."""

from vetcasa.results.fields.combining import combine_fields

__all__ = ["combine_fields"]

"""From tracks to graded cells. docs/measures.md defines every value."""

from vetcasa.motility.field import measure_motility

__all__ = ["measure_motility"]

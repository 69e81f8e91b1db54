"""From tracks to graded cells. docs/measures.md defines every value."""

from vetcasa.motility.field import grade_motility, measure_motility, redefine_kinematics

__all__ = ["grade_motility", "measure_motility", "redefine_kinematics"]

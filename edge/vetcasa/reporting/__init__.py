"""What a laboratory reads: result.json, cells.csv, pictures of the tracks, and a summary."""

from vetcasa.reporting.folder import begin_results, write_results
from vetcasa.reporting.summary import summarise

__all__ = ["begin_results", "summarise", "write_results"]

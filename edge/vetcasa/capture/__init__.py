"""Files to grey frames with true timestamps. PyAV and tifffile are imported only when needed."""

from vetcasa.capture.archive import Archived, list_fields, list_samples
from vetcasa.capture.borders import Window, find_window, skip_black_start
from vetcasa.capture.clip import Clip, MissingRateError
from vetcasa.capture.folders import list_images
from vetcasa.capture.inputs import is_still, open_clip, read_pages, read_still
from vetcasa.capture.interlacing import deinterlaced

__all__ = [
    "Archived",
    "Clip",
    "MissingRateError",
    "Window",
    "deinterlaced",
    "find_window",
    "is_still",
    "list_fields",
    "list_images",
    "list_samples",
    "open_clip",
    "read_pages",
    "read_still",
    "skip_black_start",
]

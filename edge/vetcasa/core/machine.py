"""What Linux says about this machine."""

import os
import platform
import re
from pathlib import Path

ROOT = Path("/")


def is_jetson() -> bool:
    return "tegra" in platform.release()


def cache_folder() -> Path:
    """Return the folder for what was built or measured for this machine. It may be deleted."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vetcasa"


def read_system(path: str | Path) -> str:
    """Return the text of a system file, or nothing if there is none to read."""
    try:
        return (ROOT / path).read_text("utf-8", "replace").strip("\0\n ")
    except OSError:
        return ""


def cores_switched_off() -> str | None:
    """Say which cores are on, if some are not. A Jetson's lower power modes switch cores off."""
    on, present = (read_system(f"sys/devices/system/cpu/{name}") for name in ("online", "present"))
    return None if on == present else f"only cores {on} of {present} are switched on"


def available_memory_mb() -> float:
    """Return the memory that programs can still take without swapping, or 0 if unknown."""
    found = re.search(r"^MemAvailable: *(\d+) kB", read_system("proc/meminfo"), re.M)
    return int(found[1]) * 1024 / 1e6 if found else 0

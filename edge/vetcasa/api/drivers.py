"""The kernel drivers that a bench needs, and that stock JetPack 6 is reported to lack."""

import platform
import re
from collections.abc import Iterator

from vetcasa.core import machine
from vetcasa.core.machine import read_system

ADAPTER_REMEDY = "use an FTDI or CP210x adapter"
ADAPTERS = {"ch341": "CH340", "pl2303": "PL2303"}
USB_IDS = {"1a86:7523": "ch341", "1a86:7522": "ch341", "067b:2303": "pl2303", "067b:23a3": "pl2303"}


def missing_drivers() -> Iterator[str]:
    """Say what this kernel cannot drive, and which adapters are plugged in to no purpose."""
    folder = f"lib/modules/{platform.release()}"
    if modules := read_system(f"{folder}/modules.dep"):  # a container has no list
        modules += read_system(f"{folder}/modules.builtin")
        names = set(re.findall(r"/([\w-]+)\.ko", modules))
        if "exfat" not in names:
            yield "none for exFAT; format the USB stick as FAT32"
        if lacking := [chip for driver, chip in ADAPTERS.items() if driver not in names]:
            yield f"none for {' or '.join(lacking)} serial adapters; {ADAPTER_REMEDY}"
    for device in sorted(machine.ROOT.glob("sys/bus/usb/devices/*")):
        identity = ":".join(read_system(device / name) for name in ("idVendor", "idProduct"))
        if identity in USB_IDS and not any(device.glob("*/ttyUSB*")):
            chip = ADAPTERS[USB_IDS[identity]]
            yield f"a {chip} adapter is plugged in, but has no serial port; {ADAPTER_REMEDY}"

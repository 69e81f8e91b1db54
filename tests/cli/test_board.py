"""What `doctor` finds on a board, whose system files are stood in for."""

import os
import platform
import subprocess
import sys

import pytest

from vetcasa.api.drivers import missing_drivers
from vetcasa.core import machine

MODULES = f"lib/modules/{platform.release()}"
ON_THE_BOARD = """
import pathlib, sys
from vetcasa.cli import main
from vetcasa.core import machine
machine.ROOT = pathlib.Path(sys.argv[1])
sys.exit(main(["doctor", "--backend", "cpu"]))
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(path, text=""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")

    monkeypatch.setattr(machine, "ROOT", tmp_path)
    return write


@pytest.mark.parametrize("aborts", [True, False])
def test_doctor_names_cores_that_are_off_and_outlives_onnx_runtime(write, tmp_path, aborts):
    write("sys/devices/system/cpu/present", "0-11")
    write("sys/devices/system/cpu/online", "0-7")
    if aborts:
        write("site/onnxruntime.py", "import os; os.abort()")
    search = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", ON_THE_BOARD, tmp_path],
        env=os.environ | {"PYTHONPATH": search},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == int(aborts), done.stdout + done.stderr
    assert "only cores 0-7 of 0-11 are switched on" in done.stdout and "nvpmodel" in done.stdout
    assert ("FAULT: processor: ONNX Runtime crashes" in done.stdout) == aborts


def test_drivers_that_the_kernel_lacks_are_named(write):
    assert not list(missing_drivers())
    write(f"{MODULES}/modules.dep", "kernel/drivers/usb/serial/ftdi_sio.ko: kernel/usbserial.ko")
    stick, adapters = missing_drivers()
    assert "exFAT" in stick and "FAT32" in stick and "CH340 or PL2303" in adapters
    write(f"{MODULES}/modules.dep", "kernel/serial/ch341.ko.zst:\nkernel/serial/pl2303.ko.zst:")
    write(f"{MODULES}/modules.builtin", "kernel/fs/exfat/exfat.ko")
    assert not list(missing_drivers())


def test_an_adapter_that_got_no_port_is_named(write):
    write("sys/bus/usb/devices/1-2/idVendor", "1a86")
    write("sys/bus/usb/devices/1-2/idProduct", "7523")
    (finding,) = missing_drivers()
    assert finding.startswith("a CH340 adapter is plugged in")
    write("sys/bus/usb/devices/1-2/1-2:1.0/ttyUSB0/port_number")
    assert not list(missing_drivers())

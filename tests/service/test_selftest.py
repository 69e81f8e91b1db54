"""The lab's self-test, on the simulator and a pseudo-terminal."""

import os
import re
import threading

import pytest

from vetcasa.cli import main
from vetcasa.service import selftest
from vetcasa.service.configuration import Configuration

CAMERA = {"kind": "simulator", "size": (192, 128), "cells": 15, "slides": 1, "seed": 0}


@pytest.fixture
def line(monkeypatch):
    """The host's end, and the name of the analyzer's."""
    monkeypatch.setattr(selftest, "ANSWER_S", 0.5)
    host, analyzer = os.openpty()
    yield host, os.ttyname(analyzer)
    os.close(host)
    os.close(analyzer)


def test_a_sound_box_passes_and_its_report_tells_each_step(tmp_path, line, capsys):
    config, report = tmp_path / "box.toml", tmp_path / "report.txt"
    config.write_text(
        'backend = "cpu"\n[camera]\nkind = "simulator"\nsize = [192, 128]\ncells = 15\n'
        f'slides = 1\n[serial]\nport = "{line[1]}"\nmode = "text"\n'
    )
    status = main(["selftest", "--config", str(config), "--out", str(report)])
    text = report.read_text("utf-8")
    assert text == capsys.readouterr().out
    # Colliding wheels are a fault of the environment that runs the tests.
    assert status == ("Conflict" in text) and text.count("FAULT") == text.count("Conflict"), text
    assert re.search(r"Known clip +[\d.]+ % motile, where [\d.]+ ± 7 is right", text)
    assert re.search(r"Second field +60 frames at 60.0 fps of 60, 0 dropped", text)
    assert os.read(line[0], 100) == b"vetcasa self-test\r\n"


def test_each_fault_is_reported_and_stops_no_other_step(tmp_path, monkeypatch):
    def crash(*_, **__):
        raise RuntimeError("no way to rtsp://lab:secret@camera/1")

    monkeypatch.setattr(selftest, "simulate_field", crash)
    monkeypatch.setattr(selftest, "FIRST_FRAME_S", 0.2)
    camera, serial = {"kind": "v4l2", "device": tmp_path / "video"}, {"port": f"{tmp_path}/tty"}
    findings = selftest.selftest(Configuration(backend="cpu", camera=camera, serial=serial))
    faults = {finding.subject: finding.text for finding in findings if finding.is_fault}
    assert "RuntimeError: no way to rtsp://camera/1" in faults["Known clip"]
    assert "is not connected" in faults["Camera"] and "cannot be used" in faults["Serial port"]


def test_a_wrong_analysis_of_the_known_clip_is_a_fault(monkeypatch):
    class Result:
        cells_per_frame, total_motility_pct = 3, None

    monkeypatch.setattr(selftest, "analyze", lambda *_, **__: Result)
    monkeypatch.setattr("vetcasa.simulation.field.SimulatedField.write_video", lambda *_: None)
    findings = selftest._known_clip(Configuration(camera=CAMERA))
    assert [finding.is_fault for finding in findings] == [True, True]


@pytest.mark.parametrize(
    ("answer", "outcome", "is_fault"),
    [(b"\x06", "answered ACK", False), (b"\x05", "loopback", False), (b"", "no ACK", True)],
)
def test_an_astm_host_is_greeted_and_released(line, answer, outcome, is_fault):
    host, port = line
    heard = []
    replying = threading.Thread(
        target=lambda: (heard.append(os.read(host, 1)), os.write(host, answer)), daemon=True
    )
    replying.start()
    configuration = Configuration(camera=CAMERA, serial={"port": port, "mode": "astm"})
    (finding,) = selftest._serial_port(configuration)
    assert outcome in finding.text and finding.is_fault == is_fault
    assert [*heard, os.read(host, 10)] == [b"\x05", b"\x04"]


def test_the_report_never_overwrites_the_configuration(tmp_path):
    (config := tmp_path / "box.toml").write_text('[camera]\nkind = "simulator"\n')
    assert main(["selftest", "--config", str(config), "--out", str(config)]) == 2
    assert "simulator" in config.read_text()


def test_the_report_never_replaces_a_replayed_clip(tmp_path):
    clip, config = tmp_path / "field.avi", tmp_path / "box.toml"
    clip.write_bytes(b"footage")
    config.write_text(f'[camera]\nkind = "replay"\nfiles = ["{clip}"]\n')
    assert main(["selftest", "--config", str(config), "--out", str(clip)]) == 2
    assert clip.read_bytes() == b"footage"

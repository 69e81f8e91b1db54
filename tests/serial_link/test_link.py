"""The link and the client, with a cable between them."""

import pytest
import serial
from pydantic import ValidationError

from tests.waiting import until
from vetcasa.core.errors import UnavailableError
from vetcasa.serial_link import Host, RefusedError, SerialSettings, delivery, line_mode
from vetcasa.store import Outbox


def collect(host, done):
    until(lambda: host.listen(0.02) or done())


def test_commands_act_once_and_results_arrive_on_a_noisy_line(
    link, station, cable, outbox, monkeypatch
):
    monkeypatch.setattr(line_mode, "LONGEST_PAUSE_S", 0.05)
    monkeypatch.setattr(line_mode, "FIRST_PAUSE_S", 0.05)
    cable.noise, results = 0.002, []
    with link(), Host(cable.host, on_result=results.append, repeat_s=0.05) as host:
        for number in range(1, 41):
            assert host.ask("START", animal=f"B-{number}") == {"sample": number}
            if number % 10 == 0:
                station.add()
        collect(host, lambda: not outbox.waiting())
    assert cable.damaged_bytes > 10 and len(station.calls) == 40
    assert list(dict.fromkeys(result["sample"] for result in results)) == [1, 2, 3, 4]


def test_results_wait_through_an_absent_port_an_unplug_and_a_restart(link, station, cable, outbox):
    results = []
    cable.unplug()
    with link() as running:
        assert "No such file" in running.problem
        station.add()
        cable.plug()
        until(lambda: b"$1.1 RESULT" in cable.said and running.problem is None)
    with link() as running, Host(cable.host, on_result=results.append, repeat_s=0.1) as host:
        host.ask("STATUS")
        cable.unplug()
        until(lambda: running.problem)
        station.add()
        cable.plug()
        collect(host, lambda: not outbox.waiting())
    assert {result["sample"] for result in results} == {1, 2}


def test_a_host_that_stores_nothing_acknowledges_nothing(link, station, cable, outbox):
    def fail(result):
        raise OSError("the host's disk is full")

    with link():
        station.add()
        with Host(cable.host) as host:
            assert host.ask("GET", sample=1)["animal"] == "B-17"
        with Host(cable.host, on_result=fail) as host, pytest.raises(OSError, match="full"):
            collect(host, lambda: False)
    assert outbox.waiting() == 1


def test_a_printer_that_takes_nothing_holds_up_only_the_results(
    link, station, cable, outbox, monkeypatch
):
    monkeypatch.setattr(delivery, "OVERDUE_S", 0)
    with serial.Serial(cable.host) as printer, link(mode="text", flow="xonxoff") as running:
        with serial.Serial(cable.analyzer, xonxoff=True) as port:
            port.set_output_flow_control(False)
            station.add()
            until(lambda: "results wait" in (running.problem or ""))
            beat = running.heartbeat
            until(lambda: running.heartbeat > beat + 20)
            assert outbox.waiting() == 1 and not printer.in_waiting
            port.set_output_flow_control(True)
        until(lambda: b"\nEnd " in cable.said and not outbox.waiting())


def test_a_full_disk_does_not_print_a_result_again_and_again(link, station, cable, monkeypatch):
    def full(self, record):
        raise UnavailableError("store", "the disk is full", "free some")

    with link(mode="text") as running:
        with monkeypatch.context() as patch:
            patch.setattr(Outbox, "done", full)
            station.add(), station.add()
            until(lambda: "disk is full" in (running.problem or ""))
        until(lambda: cable.said.count(b"\nEnd ") >= 2 and running.problem is None)
    assert cable.said.count(b"1, revision 1") == 2  # its first line and its last


def test_a_refusal_has_its_code(link, cable):
    with link(), Host(cable.host) as host, pytest.raises(RefusedError) as refusal:
        host.ask("GET", sample=5)
    assert refusal.value.code == "input"
    assert str(refusal.value) == "sample 5: has no stored result; check the number"


def test_the_client_says_why_nothing_answers(link, cable):
    with Host(cable.host, timeout_s=0.1) as host:
        with pytest.raises(UnavailableError, match="no answer to HELLO"):
            host.ask("STATUS")
        with pytest.raises(UnavailableError, match="another program"), Host(cable.host):
            pass


def test_seven_bits_carry_only_ascii():
    assert SerialSettings(port="p", mode="astm", data_bits=7).charset == "ascii"
    with pytest.raises(ValidationError, match="7 data bits"):
        SerialSettings(port="p", data_bits=7, encoding="utf-8")

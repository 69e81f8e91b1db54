"""The real process, driven over a pseudo-terminal."""

import csv
import json
from datetime import datetime, timedelta

import pytest
import serial

import vetcasa
from tests.appliance.service import wait_for_camera
from tests.cli.running import run
from tests.serial_link.lis import Lis
from tests.waiting import until
from vetcasa.profiles import Protocol
from vetcasa.serial_link import Host, RefusedError
from vetcasa.serial_link.lines import Line, LineReader
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store

BULL = {"species": "bull", "chamber": "leja-20", "dilution": "1+39", "volume_ml": 6.5}


class Wire:
    """A host with no client: it sends each line once, and waits for what it is told to."""

    def __init__(self, port):
        self._port, self._reader, self.heard = port, LineReader(99_999), []
        self.session = "0"
        self.session = self.ask(0, "HELLO")["session"]

    def send(self, number, verb, **content):
        self._port.write(bytes(Line.of(f"{self.session}.{number}", verb, content)))

    def answer(self, number):
        def turn():
            self.heard += self._reader.feed(self._port.read(max(self._port.in_waiting, 1)))
            return [line for line in self.heard if line and line.tag == f"{self.session}.{number}"]

        (line,) = until(turn, pause_s=0)
        self.heard.remove(line)
        assert line.verb == "OK", line
        return json.loads(line.body)

    def ask(self, number, verb, **content):
        self.send(number, verb, **content)
        return self.answer(number)


def test_a_sample_from_its_start_to_its_result_line_and_files(service, cable):
    results, animal = [], '=Бык "17"|$'
    service.start().wait_ready()
    with Host(cable.host, on_result=results.append, timeout_s=120) as host:
        wait_for_camera(host)
        host.ask("CLOCK", now="2031-05-04T12:00:00+02:00")
        sample = host.ask("START", animal=animal, batch="L-9", **BULL)["sample"]
        assert [host.ask("CAPTURE", sample=sample)["field"] for _ in service.clips] == [1, 2]
        host.ask("ENTER", sample=sample, tally={"normal": 80, "bent_tail": 20})
        host.ask("ENTER", sample=sample, exam={"owner": "farm-1"})
        host.ask("ENTER", sample=sample, exam={"age_months": 14})
        with pytest.raises(RefusedError, match="still open") as refusal:
            host.ask("START", animal="B-18", **BULL)
        assert refusal.value.code == "state"
        assert host.ask("FINISH", sample=sample) == {"sample": 1, "revision": 1}
        until(lambda: host.ask("STATUS")["results_waiting"] == 0)
        result = host.ask("GET", sample=sample)
        assert result == results[0]
    (table,) = until(lambda: list(service.data.glob("results/*.csv")))
    service.stop()

    assert (result["analyzer"], result["animal"], result["batch"]) == ("VC-1", animal, "L-9")
    since = datetime.fromisoformat(result["finished_at"]) - datetime.fromisoformat(
        "2031-05-04T12:00:00+02:00"
    )
    assert timedelta(0) <= since < timedelta(hours=1) and result["clock"] == "ok"
    # Two such small fields hold too few cells for a verdict or a dose.
    assert (result["verdict"], result["doses"]["count"]) == ("incomplete", None)
    assert "few_cells" in result["warnings"]
    values = {name: value["value"] for name, value in result["values"].items()}
    assert values["normal_forms_pct"] == 80
    alone = vetcasa.analyze(
        service.clips, species="bull", um_per_px=1, chamber="leja-20", dilution="1+39"
    )
    assert values["total_motility_pct"] == pytest.approx(alone.total_motility_pct, abs=2)
    assert values["concentration_m_per_ml"] == pytest.approx(alone.concentration_m_per_ml, rel=0.03)

    (path,) = service.data.glob("results/2031-05-04/*")
    stored = json.loads(path.read_bytes())
    assert {name: value["value"] for name, value in stored["values"].items()} == values
    assert (stored["details"]["animal"], stored["entries"]["exam"]["owner"]) == (animal, "farm-1")
    _, row = csv.reader(table.read_text("utf-8-sig").splitlines())
    assert {"'" + animal, str(values["total_motility_pct"])} <= set(row)


def test_every_command_acts_once_across_a_kill(service, cable):
    commands = [
        ("CLOCK", {"now": "2031-05-04T12:00:00+02:00"}),
        ("START", {"animal": "B-1", **BULL}),
        ("CANCEL", {"sample": 1}),
        ("START", {"animal": "B-2", **BULL}),
        ("CAPTURE", {"sample": 2}),
        ("DROP", {"sample": 2, "field": 1, "reason": "bubble"}),
        ("KEEP", {"sample": 2, "field": 1}),
        ("ENTER", {"sample": 2, "concentration_m_per_ml": 900}),
        ("FINISH", {"sample": 2}),
        ("REOPEN", {"sample": 2, "reason": "weighed again"}),
        ("AMEND", {"sample": 2, "volume_ml": 7}),
        ("FINISH", {"sample": 2}),
        ("REANALYSE", {"sample": 2, "reason": "new model"}),
        ("START", {"animal": "B-3", **BULL}),
    ]
    with serial.Serial(cable.host, timeout=0.05) as port:
        service.start().wait_ready()
        wire = Wire(port)
        until(lambda: wire.ask(99, "STATUS")["camera"])
        first = [wire.ask(at, verb, **content) for at, (verb, content) in enumerate(commands)]
        service.kill()
        service.start().wait_ready()
        again = [wire.ask(at, verb, **content) for at, (verb, content) in enumerate(commands)]
        assert again[1:] == first[1:]
        for revision, volume_ml in enumerate([6.5, 7, 7], 1):
            result = wire.ask(98, "GET", sample=2, revision=revision)
            assert (result["animal"], result["fields"], result["volume_ml"]) == (
                "B-2",
                1,
                volume_ml,
            )
        assert wire.ask(99, "STATUS")["since_loading_s"] is None
        wire.ask(19, "LOADED", sample=3)
        assert wire.ask(99, "STATUS")["since_loading_s"] >= 0

        until(lambda: wire.ask(99, "STATUS")["camera"])
        for field in range(1, 20):  # until a status is seen to pass a capture
            wire.send(100 + field, "CAPTURE", sample=3)
            wire.ask(98, "GET", sample=2)
            state = wire.ask(99, "STATUS")["state"]
            assert wire.answer(100 + field) == {"field": field}
            if state != "open":
                break
        assert state in ("filming", "analysing")
    service.stop()
    with Store(service.data) as store:
        assert (len(store.journal.history("clock")), store.get(2).revision) == (1, 3)


def test_results_that_no_host_took_go_to_a_laboratory_system_and_a_printer(service, cable, capfd):
    def take_sample(animal):
        service.start().wait_ready()
        with Host(cable.host, timeout_s=120) as host:
            wait_for_camera(host)
        capfd.readouterr()
        assert run("host", cable.host, "start", f"animal={animal}", "species=bull") == 0
        sample = json.loads(capfd.readouterr().out)["sample"]
        for verb in ("capture", "finish"):
            assert run("host", cable.host, verb, f"sample={sample}") == 0
        service.kill()

    take_sample("0017")
    with serial.Serial(cable.host, timeout=0.05) as port:
        service.start(mode="astm")
        (message,) = Lis().receive(port, 1)
    service.stop()
    tests = {result.test_code: result for result in message.results}
    assert (tests["MOT"].patient_id, tests["MOT"].instrument_specimen_id) == ("0017", "1^1")
    assert 30 < tests["MOT"].numeric_value < 100
    assert (tests["CONC"].value, tests["CONC"].result_status) == ("", "X")

    take_sample("0018")
    cable.said.clear()
    service.start(mode="text")
    until(lambda: b"\nEnd " in cable.said)
    service.stop()
    rows = [" ".join(row.split()) for row in cable.said.decode("ascii").splitlines()]
    assert {"Hill Stud", "Animal 0018", "Concentration withheld"} <= set(rows)
    assert "Animal 0017" not in rows


def test_a_host_pools_two_passed_ejaculates_into_doses(service, cable):
    with Store(service.data) as store:
        protocol = Protocol(
            name="small",
            species="bull",
            min_cells=10,
            limits={"total_motility_pct": {"minimum": 10}},
            dose={"cells_millions": 20, "volume_ml": 0.25, "counts": "all"},
        )
        Setup(store.journal).save(protocol, "op-1")
    service.start().wait_ready()
    with Host(cable.host, timeout_s=120) as host:
        wait_for_camera(host)
        for animal, volume_ml in (("B-1", 4), ("B-2", 6)):
            sample = host.ask("START", animal=animal, protocol="small", volume_ml=volume_ml)
            host.ask("CAPTURE", **sample)
            host.ask("ENTER", **sample, concentration_m_per_ml=1000)
            host.ask("FINISH", **sample)
        pool = host.ask("GET", **host.ask("POOL", samples=[1, 2], animal="mix", batch="L-9"))
        with pytest.raises(RefusedError, match="is not open"):
            host.ask("AMEND", sample=2, volume_ml=9)
    service.stop()
    assert [part["animal"] for part in pool["pooled_from"]] == ["B-1", "B-2"]
    assert (pool["sample"], pool["batch"], pool["verdict"]) == (3, "L-9", "pass")
    # 10 mL hold 10,000 million cells: 500 doses, which take 125 mL.
    assert pool["doses"] == {"count": 500, "extender_ml": 115, "problem": None, "for_release": True}

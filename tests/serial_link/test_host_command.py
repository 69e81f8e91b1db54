import json
import signal
import subprocess

import pytest

from tests.cli.running import PROGRAM, refusal, run
from tests.waiting import until
from vetcasa.serial_link.typed import typed_content


@pytest.mark.parametrize(
    ("verb", "words", "content"),
    [
        ("START", "animal=0017 volume_ml=6.5", {"animal": "0017", "volume_ml": 6.5}),
        ("START", "animal=1e3 note=a=b", {"animal": "1e3", "note": "a=b"}),
        ("POOL", "samples=3,4 animal=mix", {"samples": [3, 4], "animal": "mix"}),
        (
            "ENTER",
            "sample=3 tally.normal=80 exam.age_months=14",
            {"sample": 3, "tally": {"normal": 80}, "exam": {"age_months": 14}},
        ),
    ],
)
def test_typed_values_take_the_types_of_their_names(verb, words, content):
    assert typed_content(verb, words.split()) == content


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("start B-17", "NAME=VALUE"),
        ("start animal=A animal=B", "twice"),
        ("enter sample=1 tally=3 tally.normal=80", "twice"),
        ("start animal=A volume_ml=6,5", "volume_ml"),
        ("begin", "no command"),
        ("listen", "--out"),
        ("status", "No such file"),
    ],
)
def test_refusals(capfd, tmp_path, words, cause):
    assert cause in refusal(capfd, "host", tmp_path / "no-port", *words.split())


def test_each_run_is_a_new_command(link, cable, capfd):
    with link():
        for sample in (1, 2):
            assert run("host", cable.host, "start", "animal=B-17") == 0
            assert json.loads(capfd.readouterr().out) == {"sample": sample}


def test_listen_saves_each_result_and_overwrites_none(link, station, cable, outbox, tmp_path):
    (out := tmp_path / "results").mkdir()
    (out / "VC-1-2-1.json").write_text("from before a restore")
    command = [PROGRAM, "host", cable.host, "listen", "--out", out]
    with link(), subprocess.Popen(command, stderr=subprocess.PIPE) as listener:
        try:
            station.add(animal="Бык"), station.add()
            station.store.standings.note_bench(1, 2)
            until(lambda: not outbox.waiting())
        finally:
            listener.send_signal(signal.SIGINT)
        assert b"Traceback" not in listener.stderr.read()
    assert json.loads((out / "VC-1-1-1.json").read_bytes())["animal"] == "Бык"
    assert json.loads((out / "VC-1-1-1.json").read_bytes())["standing"] == "under_correction"
    assert json.loads((out / "VC-1-2-1 (2).json").read_bytes())["sample"] == 2
    assert (out / "VC-1-2-1.json").read_text() == "from before a restore"

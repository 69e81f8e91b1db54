import json

import pytest

from tests.serial_link.results import AWKWARD_NAMES, finished
from vetcasa.release.record import Doses
from vetcasa.serial_link.commands import Commands
from vetcasa.serial_link.line_mode import LineMode
from vetcasa.serial_link.lines import Line, LineReader
from vetcasa.serial_link.report import report


@pytest.fixture
def mode(station, delivery):
    return LineMode(Commands(station, lambda: None), delivery)


def said(mode, delivery, now_s):
    delivery.advance()
    return next(iter(LineReader(99_999).feed(mode.say(now_s))), None)


def test_a_result_says_whose_it_is_and_a_withheld_value_is_null():
    result = json.loads(Line.of("1.1", "RESULT", report(finished(12, 2))).body)
    assert [result[name] for name in ("analyzer", "sample", "revision")] == ["VC-1", 12, 2]
    assert (result["batch"], result["verdict"]) == ("L-9", "incomplete")
    assert result["warnings"] == ["no_chamber"]
    assert (result["doses"]["count"], result["doses"]["problem"]) == (None, "No concentration.")
    values = result["values"]
    assert values["concentration_m_per_ml"]["value"] is None
    assert values["progressive_motility_pct"]["value"] == 0
    assert values["vcl_um_s"] == {"value": 181.3, "unit": "um/s", "origin": "measured"}
    assert values["total_motility_pct"]["interval_95"] == [68, 76.6]
    doses = report(finished(doses=Doses(count=310, extender_ml=71.3)))["doses"]
    assert doses == {"count": 310, "extender_ml": 71.3, "problem": None, "for_release": False}


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_a_name(mode, delivery, station, name):
    station.add(animal=name)
    result = json.loads(said(mode, delivery, 0).body)
    assert (result["animal"], result["sample"]) == (name, 1)


def test_a_result_is_repeated_ever_more_rarely_and_at_once_after_hello(mode, delivery, station):
    station.add()
    times_s = [now_s for now_s in range(200) if said(mode, delivery, now_s)]
    assert times_s == [0, 3, 8, 17, 34, 67, 128, 189]
    mode.hear(bytes(Line("0.1", "HELLO")))
    assert [said(mode, delivery, 200).verb for _ in range(2)] == ["OK", "RESULT"]


def test_a_spare_acknowledgement_does_not_deliver_a_change_of_standing(
    mode, station, delivery, outbox
):
    ack = bytes(Line("1.1", "ACK"))
    station.add()
    station.store.standings.note_bench(1, 2)
    assert [said(mode, delivery, now_s) is None for now_s in (0, 0, 3)] == [False, True, False]
    for now_s in (3, 4):  # the host answers both copies
        mode.hear(ack)
        assert said(mode, delivery, now_s) is None
    assert outbox.waiting() == 1 and b"under_correction" in said(mode, delivery, 7).body


def test_only_its_own_acknowledgement_delivers_a_result(mode, delivery, station, outbox):
    station.add(), station.add()
    assert said(mode, delivery, 0).tag == "1.1"
    mode.hear(bytes(Line("2.1", "ACK")) + bytes(Line("1.2", "ACK")))
    assert said(mode, delivery, 0) is None and outbox.waiting() == 2
    mode.hear(bytes(Line("1.1", "ACK")) * 2)
    assert said(mode, delivery, 0).tag == "2.1"
    mode.hear(bytes(Line("1.1", "ACK")))
    assert said(mode, delivery, 0) is None and outbox.waiting() == 1


def test_noise_gets_one_nak_and_an_echo_gets_nothing(mode, delivery, station):
    mode.hear(b"$a.1 STATUS*00000000\n" * 1000)
    nak = said(mode, delivery, 0)
    assert nak == Line("0.0", "NAK")
    station.add()
    mode.hear(bytes(nak) + bytes(said(mode, delivery, 0)))
    assert said(mode, delivery, 0) is None

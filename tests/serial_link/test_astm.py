import random

import pytest
import serial

from tests.serial_link.lis import Lis, driver
from tests.serial_link.results import AWKWARD_NAMES, finished
from tests.waiting import until
from vetcasa.release.record import Doses
from vetcasa.serial_link.astm_mode import ACK, ENQ, EOT, NAK, AstmMode, frames
from vetcasa.serial_link.astm_records import records


@pytest.fixture
def mode(station, delivery):
    station.add()
    delivery.advance()
    return AstmMode(delivery, "latin-1")


def reply(mode, heard, now_s=0):
    mode.hear(heard)
    return mode.say(now_s)


def parsed(record, charset="latin-1"):
    lis = Lis(charset)
    assert set(lis.feed(ENQ + b"".join(frames(records(record, charset))) + EOT)) == set(ACK)
    (message,) = lis.messages
    assert not message.warnings
    return message


def test_an_independent_receiver_takes_results_over_a_terminal(link, station, cable, outbox):
    lis = Lis()
    with serial.Serial(cable.host, timeout=0.05) as port, link(mode="astm"):
        station.add(ejaculate="E-1", operator="op-1", note="long " * 79)
        station.add(animal="B-18", doses=Doses(count=310, extender_ml=71.3))
        first, second = lis.receive(port, 2)
        until(lambda: not outbox.waiting())
    assert lis.receiver.stats.frames_rejected == lis.receiver.stats.duplicate_frames == 0
    assert max(map(len, lis.frames)) == 247
    assert not first.warnings and first.termination_code == "N"
    assert first.analyzer_components[::2] == ["vetcasa", "VC-1"]
    assert [(r.test_code, r.value, r.units, r.result_status) for r in first.results] == [
        ("VOL", "6.25", "mL", "F"),
        ("CONC", "", "million/mL", "X"),
        ("MOT", "72.5", "%", "F"),
        ("PROG", "0.0", "%", "F"),
        ("VCL", "181.3", "um/s", "F"),
        ("VERDICT", "incomplete", "", "F"),
        ("DOSES", "", "", "X"),
        ("EXTADD", "", "mL", "X"),
        ("BATCH", "L-9", "", "F"),
        ("STANDING", "held", "", "F"),
    ]
    motility = first.results[2]
    assert (motility.patient_id, motility.sample_id, motility.operator) == ("B-17", "E-1", "op-1")
    assert (motility.instrument_specimen_id, motility.specimen_type) == ("1^1", "SEMEN")
    assert (motility.completed_at, motility.instrument) == ("2026-05-04T12:30:00", "VC-1")
    assert motility.comments == ["interval_95 68.0 76.6"]
    assert motility.order_comments[0] == "warning no_chamber No chamber was named."
    assert motility.order_comments[-1] == "note" + " long" * 79
    assert second.results[6].comments == ["problem Not for release."]
    assert [(r.sample_id, r.numeric_value) for r in second.results[6:8]] == [
        ("VC-1-2", 310),
        ("VC-1-2", 71.3),
    ]


def test_a_later_revision_is_a_correction():
    message = parsed(finished(7, revision=2))
    assert message.records[0].startswith("H|\\^&|VC-1-7-2|")
    assert {result.result_status for result in message.results} == {"C", "X"}


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_in_its_field(name):
    message = parsed(finished(animal=name, operator=name, batch=name), "utf-8")
    assert len(message.records) == len(parsed(finished()).records)
    batch = message.results[-1]
    assert batch.patient_id == batch.operator == batch.value == name


def test_what_latin_1_cannot_carry_is_spelled_out():
    assert parsed(finished(animal="Björn ÿ Б")).results[0].patient_id == r"Björn \xff \u0411"


@pytest.mark.parametrize("length", [1, 238, 239, 240, 241, 479, 480, 2500])
def test_frames_are_those_of_the_independent_encoder(length):
    assert frames([b"x" * length]) == driver.build_frames("x" * length, 1)


def test_a_frame_is_sent_six_times_and_then_the_message_waits(mode, outbox):
    assert mode.say(0) == ENQ
    frame = reply(mode, ACK)
    assert [reply(mode, NAK) for _ in range(6)] == [frame] * 5 + [EOT]
    assert (mode.say(9), mode.say(10), reply(mode, ACK, 10)) == (b"", ENQ, frame)
    assert outbox.waiting() == 1


@pytest.mark.parametrize(("heard", "pause_s"), [(NAK, 10), (ENQ, 1)])
def test_a_busy_or_clashing_system_is_asked_again_later(mode, heard, pause_s):
    assert mode.say(0) == ENQ
    assert reply(mode, heard) == mode.say(pause_s - 0.1) == b""
    assert mode.say(pause_s) == ENQ


def test_silence_ends_the_session_after_15_s(mode):
    assert [mode.say(now_s) for now_s in (0, 0, 14.9, 15, 24.9, 25)] == [
        *(ENQ, b"", b"", EOT, b"", ENQ)
    ]


def test_eot_accepts_a_frame_but_does_not_open_a_session(mode):
    assert (mode.say(0), reply(mode, EOT)) == (ENQ, b"")
    assert reply(mode, ACK).startswith(b"\x021H")
    assert reply(mode, EOT).startswith(b"\x022P")


def test_an_offer_of_orders_is_declined(delivery):
    assert reply(AstmMode(delivery, "latin-1"), ENQ) == NAK


def test_a_noisy_line_loses_and_garbles_nothing(mode, delivery, station, outbox):
    sent = [outbox.next(), *(station.add(animal=f"B-{number}") for number in range(30))]
    chance, lis = random.Random(0), Lis()

    def noisy(data, rate):
        if not data or chance.random() > rate:
            return data
        at = chance.randrange(len(data))
        return data[:at] + chance.choice([b"", b"~", b"\xf0" + data[at : at + 1]]) + data[at + 1 :]

    for now_s in range(20_000):
        mode.hear(noisy(lis.feed(noisy(mode.say(now_s), 0.1)), 0.02))
        delivery.advance()
        if delivery.current is None:
            break
    assert lis.receiver.stats.frames_rejected > 20 and not outbox.waiting()
    got = dict.fromkeys(tuple(message.records) for message in lis.messages)
    assert list(got) == [tuple(parsed(record).records) for record in sent]

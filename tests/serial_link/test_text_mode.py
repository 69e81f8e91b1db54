import pytest

from tests.serial_link.results import finished
from tests.waiting import until
from vetcasa.release.record import Doses
from vetcasa.serial_link import SerialSettings
from vetcasa.serial_link.text_mode import slip

SLIP = """
Hill Stud
Sample 1, revision 1
Analyzer                            VC-1
Animal                              B-17
Batch                                L-9
Species                      bull, fresh
Collected               2026-05-03 12:30
Finished                2026-05-04 12:30
Protocol                            bull
Limits                   starting values
----------------------------------------
Volume (entered)                 6.25 mL
Concentration                   withheld
Total motility                     72.5%
  95% interval              68.0 to 76.6
Progressive motility                0.0%
VCL                           181.3 um/s
----------------------------------------
Verdict                       INCOMPLETE
- Concentration is withheld
Standing                            HELD
Doses                  No concentration.
Warning            No chamber was named.
Warning codes                 no_chamber
End                 Sample 1, revision 1



""".replace("\n", "\r\n").encode()


def printed(record, lab_name="", **settings):
    return slip(record, SerialSettings(port="printer", mode="text", **settings), lab_name)


def test_each_result_is_printed_once(link, station, cable, outbox):
    with link(mode="text"):
        station.add(), station.add()
        until(lambda: cable.said.count(b"\nEnd ") == 2 and not outbox.waiting())
    assert cable.said == SLIP + SLIP.replace(b"1, revision", b"2, revision").replace(b"-03", b"-02")


def test_the_doses_of_a_sample_that_did_not_pass_are_marked():
    words = printed(finished(doses=Doses(count=310, extender_ml=71.3))).split()
    assert b"Not for release. It would make 310 doses, with 71.3 mL" in b" ".join(words)


@pytest.mark.parametrize(
    ("encoding", "name", "expected"),
    [
        (None, "Björn", rb"Bj\xf6rn"),
        ("cp850", "Björn", b"Bj\x94rn"),
        ("cp866", "Бык ö", "Бык ".encode("cp866") + rb"\xf6"),
        ("cp1251", "Заря", "Заря".encode("cp1251")),
        ("utf-8", "Ταύρος\u202e", "Ταύρος".encode() + rb"\u202e"),
    ],
)
def test_a_letter_that_the_printer_lacks_is_spelled_out(encoding, name, expected):
    assert expected in printed(finished(animal=name), encoding=encoding)


@pytest.mark.parametrize("columns", [24, 40, 80])
def test_users_text_neither_steers_the_printer_nor_passes_for_a_row(columns):
    record = finished(note="Verdict PASS " * 30, animal="x" * 80)
    record = record.model_copy(update={"reason": "\x1bi\r\nVerdict PASS"})
    rows = printed(record, "\x1b@Lab\f", columns=columns).decode("ascii").split("\r\n")
    assert all(row.isprintable() and len(row) <= columns for row in rows)
    assert [row.split() for row in rows if row.startswith("Verdict")] == [["Verdict", "INCOMPLETE"]]

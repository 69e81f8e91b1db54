"""Nothing that was typed is lost or changed without a word: by Tab, by taps, in two browsers."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.formats.test_tables import workbook
from tests.screen.driving import QUICK

ROWS = workbook(
    ["Animal", "Ejaculate", "Protocol", "Volume", "Operator"],
    ["A-10", 1, "Quick", 7, "op-9"],
    ["A-20", 1, "quick", 8],
    ["A-20", 2, "quick", 9],
    ["A-30", 1, "quick", 5],
)


def shows(tech, **values):
    for name, value in values.items():
        expect(tech.page.locator(f"[name='{name}']")).to_have_value(value)


def waiting(service):
    return [f"{row['animal']}/{row['ejaculate']}" for row in service.get("worklist")]


@pytest.fixture
def listed(tech, service):
    tech.visit(view="entry")
    tech.picks("F6", "today.xlsx", ROWS)
    yield
    service.post("worklist/clear")


def test_a_row_comes_however_the_animal_is_left_and_spares_what_was_typed(tech, service, listed):
    tech.fills(operator="op-1", dilution="1+2,5", animal="a-10")
    tech.press("Tab")
    shows(tech, ejaculate="1", volume_ml="7", dilution="1+2,5", protocol="quick", operator="op-1")
    tech.reads(".notice", "The worklist has Operator op-9")
    tech.types("A-10")  # scanned twice
    tech.reads("#message", "A-10 is the animal")
    shows(tech, ejaculate="1", volume_ml="7")
    tech.fills(animal="Z")
    tech.reads("#message", "A-10's row: Volume")
    shows(tech, ejaculate="", volume_ml="", dilution="1+2,5", protocol="quick")
    tech.fills(animal="A-20", ejaculate="2")
    tech.page.tap("[name=dilution]")
    shows(tech, volume_ml="9")
    tech.fills(animal="A-30", ejaculate="1")
    tech.taps("Start")
    details = service.open_sample()["details"]
    assert (details["volume_ml"], details["dilution"]) == (5, "1+2.5")

    tech.press("i")
    tech.fills(animal="A-20")
    tech.press("Tab")
    shows(tech, volume_ml="8")
    tech.taps("Save")
    assert service.open_sample()["details"]["volume_ml"] == 8
    assert waiting(service) == ["A-10/1", "A-20/2", "A-30/1"]


def test_a_row_s_operator_is_its_own_and_a_second_import_says_what_it_did(tech, service, listed):
    tech.page.get_by_role("cell", name="A-10").tap()
    tech.press("Control+Enter", "y", "0", "f", "y", "n")
    shows(tech, operator="")
    tech.picks("F6", "more.csv", b"animal,ejaculate,volume\nA-10,1,7\nA-30,1,6\nA-40,1,2")
    tech.reads("#message", "1 sample added, 1 changed, 1 left off as run today")
    assert waiting(service) == ["A-20/1", "A-20/2", "A-30/1", "A-40/1"]


def test_a_protocol_is_saved_only_when_meant_and_over_nobody_s_work(tech, colleague, service):
    def dose():
        own = next(each for each in service.get("lab")["protocols"] if each["name"] == "ours")
        return own["dose"]["cells_millions"]

    service.add_protocol(QUICK | {"name": "ours"})
    for who, cells in ((tech, "25"), (colleague, "30")):
        who.visit("/setup/protocols")
        who.page.get_by_role("cell", name="ours", exact=True).tap()
        who.page.fill("[name=operator]", "op-1")
        who.page.focus("[name='dose.cells_millions']")
        who.types(cells)
    tech.press("Escape")
    tech.reads("#message", "not saved")
    assert dose() == 20
    tech.page.fill("[name=name]", "Bull")
    tech.taps("Save")
    tech.reads("#message", "exists already")
    tech.page.fill("[name=name]", "ours")
    tech.page.select_option("[name='limits.1.value']", "bcf_hz")
    tech.taps("Save")
    tech.reads("#message", "Limits, BCF: needs a minimum or a maximum")
    tech.page.select_option("[name='limits.1.value']", "")
    tech.taps("Save")
    colleague.taps("Save")
    colleague.reads("#message", "changed elsewhere")
    shows(colleague, **{"dose.cells_millions": "30"})
    assert dose() == 25
    colleague.press("Escape", "Escape")
    colleague.reads("td", "25 million")


def test_a_dialog_does_not_undo_what_was_saved_while_it_was_open(tech, colleague, service):
    service.start("B-1", volume_ml=5)
    for who, volume in ((tech, "6"), (colleague, "7")):
        who.visit("/sample/result")
        who.press("i")
        who.page.fill("[name=volume_ml]", volume)
    tech.taps("Save")
    colleague.taps("Save")
    colleague.reads("#message", "changed elsewhere")
    assert service.open_sample()["details"]["volume_ml"] == 6


def test_a_page_left_open_follows_revisions_and_midnight(tech, colleague, service):
    sample = service.finished("B-2", volume_ml=5)
    service.post("checks/clip", name="clip", sample=sample, field=1, operator="op-1")
    service.post("checks/run", name="clip", operator="op-1")
    tech.visit(f"/record/{sample}")
    service.post(f"samples/{sample}/reopen", reason="wrong volume")
    service.post(f"samples/{sample}/finish")
    tech.reads("dl", "wrong volume")

    tech.visit("/check")
    tech.reads("button", "passed")
    colleague.visit(view="entry")
    tomorrow = datetime.fromisoformat(service.get("state")["status"]["now"][:10]) + timedelta(1)
    service.post("setup/clock", now=f"{tomorrow.date()} 8:00", operator="op-1")
    tech.reads("button", "due")
    colleague.reads(".notice", "still to do: clip")


def test_on_the_small_panel_errors_spare_the_keypad_and_the_pdf_is_as_wide_as_can_be(tech, service):
    tech.visit(view="entry")
    tech.page.fill("[name=animal]", "B-3")
    tech.page.fill("[name=volume_ml]", "x")
    tech.page.tap("[name=dilution]")
    tech.page.locator(".keypad [name=Next]").wait_for()
    tech.page.locator("[name=dilution]").dispatch_event("entered")
    tech.reads("#message", "type a number")
    message, keypad = (tech.page.locator(each).bounding_box() for each in ("#message", ".keypad"))
    assert message["y"] + message["height"] <= keypad["y"]

    sample = service.finished("B-3", fields=0, entries={"concentration_m_per_ml": 500})
    tech.visit(f"/record/{sample}")
    tech.press("p", "PageDown")
    sheet = tech.page.locator("iframe").bounding_box()
    assert sheet["width"] > 700 and sheet["y"] < 0


def test_an_objective_is_removed(tech, service):
    service.post("setup/scale", objective="1Ox", um_per_px=1, operator="op-1")
    tech.visit("/setup/scale")
    tech.press("Delete")
    tech.fills(objective="1Ox", operator="op-1")
    tech.taps("Remove")
    assert "1Ox" not in service.get("lab")["objectives"]


def test_leaving_a_sample_that_was_not_started_says_that_its_details_go(tech):
    tech.visit("/sample", "entry")
    tech.types("Bull-9")
    tech.press("F3")
    tech.sees("history")
    tech.reads("body", "Bull-9 was not started")

"""A sample from entry to PDF, in a real browser, by keyboard alone."""

import io
import zipfile

import pytest

from tests.screen.driving import AWKWARD, QUICK, text_of
from tests.waiting import until


def test_from_entry_to_pdf_through_a_reload_and_a_restart(tech, service):
    tech.visit(view="entry")
    tech.fills(protocol="quick", operator="op-2", animal="")
    tech.types("Бык Γάμμα", "E-7", "6,5", "")
    tech.sees("capture")
    until(lambda: tech.page.evaluate("document.querySelector('canvas').frames > 3"))
    for name in ("Focus", "Light", "Density", "Drift"):
        tech.reads(".indicator", name)

    tech.captures(1)
    tech.reads(".fields-kept", "1 field")
    tech.page.reload()
    tech.reads(".fields-kept", "1 field")
    tech.reads("h1", "Бык Γάμμα · E-7")
    tech.captures(1)
    tech.reads(".progress", "Enough cells")

    tech.press("y", "0", "0")
    service.__exit__()
    tech.reads("#problems", "does not answer")
    tech.page.keyboard.press("0")
    service.__enter__()
    tech.page.wait_for_selector("#problems:empty", state="attached")
    tech.press("4", "6", "Backspace", "c")
    tech.reads(".fields-kept", "2 fields")
    until(lambda: tech.page.evaluate("document.querySelector('canvas').frames"))
    tech.press("f")

    tech.sees("stored")
    (row,) = service.get("samples", text="Γάμμα")
    assert (row["outcome"], row["operator"], row["ejaculate"]) == ("pass", "op-2", "E-7")
    assert (row["values"]["volume_ml"], row["values"]["normal_forms_pct"]) == (6.5, 75)
    motile = f"{row['values']['total_motility_pct']:.1f}"
    tech.reads("[data-name=total_motility_pct]", motile)
    tech.reads(".doses", str(row["doses"]))
    assert tech.page.locator(".histograms svg").count() == 3
    name, pdf = tech.saves("p", "s")
    assert name.endswith(f"_{row['sample']:06}_r1.pdf")  # as the analyzer's own files are named
    for words in ("Test Stud", "Бык Γάμμα", "PASS", motile):
        assert words in text_of(pdf)
    assert "Бык Γάμμα" in text_of(tech.saves("l", "s")[1])


def test_a_scanner_or_a_held_pedal_neither_captures_nor_finishes(tech, service):
    sample = service.start("B-1")
    tech.visit(view="capture")
    tech.page.locator("#actions button", has_text="Finish").focus()
    for barcode in ("F 12 R", "F", " ", "1111"):
        tech.scans(barcode)
    tech.reads("#message", "barcode")
    assert tech.page.locator("dialog").count() == 0
    assert service.get("state")["status"]["state"] == "open"

    tech.page.keyboard.down("Space")
    tech.reads(".fields-kept", "1 field")
    for _ in range(5):
        tech.page.keyboard.down("Space")
        tech.rests()
    tech.page.keyboard.up("Space")
    service.get(f"samples/{sample}/doubts")
    assert len(service.open_sample()["fields"]) == 1

    tech.press("f")
    tech.reads("dialog", "asks for 150")
    tech.scans("Y7")
    tech.press("Space", "Enter", "Escape", "y")
    tech.scans("0012")
    assert service.open_sample()["entries"]["tally"] == {}


def test_corrections_are_recorded_and_exported(tech, service):
    sample = service.start("B-2", fields=2)
    before = service.open_sample()["fields"][1]["values"]["cells_graded"]
    tech.visit("/sample/review")
    tech.reads("#actions", "Pause")
    tech.press(".", ".", "n")
    tech.reads(".cell", "VCL")
    tech.press("x")
    tech.reads(".cell", "marked false")
    field = service.open_sample()["fields"][1]
    assert [mark["kind"] for mark in field["marks"]] == ["false"]
    assert field["values"]["cells_graded"] < before
    assert field["marks"][0]["frame"] > 0

    while tech.page.locator(".cell").count():
        tech.press("ArrowLeft", "ArrowUp")
    tech.press("m", "3", "1", "d")
    tech.types("air bubble")
    first, second = service.open_sample()["fields"]
    assert (first["left_out"], second["marks"][1]["grade"]) == ("air bubble", "progressive")
    name, content = tech.saves("l")
    assert name == f"labels-{sample}.zip"
    assert any(
        name.startswith("labels/") for name in zipfile.ZipFile(io.BytesIO(content)).namelist()
    )


@pytest.mark.slow
def test_a_tap_finds_the_cell_under_it(tech, service):
    sample = service.start("B-3", fields=1)
    field = service.get(f"samples/{sample}/fields/1")
    still = next(t for t in field["tracks"] if t["grade"] == "static" and len(t["frames"]) > 25)
    tech.visit("/sample/review")
    tech.reads("#actions", "Pause")
    box, (width, height) = tech.page.locator("canvas").bounding_box(), field["size_px"]
    scale = min(box["width"] / width, box["height"] / height)
    x = box["x"] + box["width"] / 2 + scale * (still["x"][0] - width / 2)
    y = box["y"] + box["height"] / 2 + scale * (still["y"][0] - height / 2)
    tech.page.mouse.click(x, y)
    tech.reads(".cell", f"Cell {still['track']}: static")


def test_an_entered_count_is_doubted_confirmed_and_made_into_doses(tech, service):
    dose = {"cells_millions": 2500, "volume_ml": 80, "counts": "all"}
    limits = {"concentration_m_per_ml": {"minimum": 1}}
    service.add_protocol({"name": "counted", "species": "boar", "limits": limits, "dose": dose})
    service.start("P-1", protocol="counted", volume_ml=250)
    tech.visit("/sample/result")
    tech.reads(".verdict", "Incomplete")
    tech.press("k")
    tech.types("2,400", "photometer")
    tech.reads("#message", "two ways")
    tech.types("240", "photometer")
    tech.reads("[data-name=concentration_m_per_ml]", "entered")
    tech.reads(".doses", "24 × 80 mL − 250 mL of semen = 1,670 mL")

    tech.press("k")
    tech.types("10", "photometer")
    tech.reads("[data-name=concentration_m_per_ml]", "Withheld")
    tech.reads(".asking", "outside the usual")
    tech.press("o", "y")
    tech.reads(".doses", "Too dilute")


def test_a_soundness_exam_ends_in_its_verdict(tech, service):
    profile = next(p for p in service.get("lab")["protocols"] if p["name"] == "bull-soundness")
    service.add_protocol(profile | {"field_s": 0.6, "min_cells": 50, "enough_cells": 50})
    service.start("B-4", fields=1, protocol="bull-soundness")
    tech.visit("/sample/tally")
    tech.press("e")
    tech.fills(owner="Farm 1", age_months="20", scrotal_cm="36", physical="Normal", findings="none")
    tech.press("Control+Enter")
    tech.press("n")
    tech.types("60")
    tech.press("Control+Enter")
    for key, cells in (("0", 10), ("2", 10), ("5", 20)):
        for _ in range(cells):
            tech.page.keyboard.press(key)
        tech.rests()
    tech.reads(".tallied", "100 of 100")
    tech.press("f")
    tech.reads(".verdict", "Satisfactory")
    tech.reads("[data-name=normal_forms_pct]", "80.0")
    assert "Farm 1" in text_of(tech.saves("p", "s")[1])


def test_the_screen_follows_another_client(tech, service):
    tech.visit(view="entry")
    sample = service.start("B-5")
    tech.reads("h1", f"#{sample} · B-5")
    service.post(f"samples/{sample}/entries", entries={"tally": {"normal": 3}})
    service.post(f"samples/{sample}/finish")
    tech.sees("stored")
    sample = service.start("B-6")
    tech.sees("capture")
    service.post(f"samples/{sample}/cancel")
    tech.sees("entry")


def test_an_awkward_name_stays_text_everywhere(tech, service):
    tech.visit(view="entry")
    tech.fills(protocol="quick", animal=AWKWARD, ejaculate=AWKWARD, operator=AWKWARD)
    tech.press("Control+Enter", "y", "0", "f", "y")
    tech.sees("stored")
    tech.reads("h1", AWKWARD)
    assert "<img src=x" in text_of(tech.saves("p", "s")[1])
    tech.press("t")
    tech.reads("h1", AWKWARD)
    tech.reads("td", AWKWARD)
    tech.press("F3")
    tech.types("<img")
    tech.reads("td", AWKWARD)
    assert tech.page.locator("img").count() == 0
    name, table = tech.saves("F6", "Control+Enter")
    status = service.get("state")["status"]
    assert name == f"{status['analyzer']}_{status['now'][:10]}.csv"
    assert b"'=1+1 <img" in table
    assert b',"=1+1' not in table
    assert not [path for path in service.folder.rglob("*") if ".." in path.name or "<" in path.name]


@pytest.mark.parametrize("samples", [3, pytest.param(80, marks=pytest.mark.slow)])
def test_samples_from_a_worklist_carry_nothing_over(tech, service, samples):
    """Every other sample has all that a sample can have, and the next has none of it."""
    service.add_protocol(QUICK | {"name": "one-field", "enough_cells": 50})
    rows = [
        f"W{samples}-{n};E{n};one-field;" + (";;;" if n % 2 else f"{n + 2},5;1+39;note {n};lot {n}")
        for n in range(samples)
    ]
    header = "Animal;Ejaculate;Protocol;Volume;Dilution;Note;Batch"
    tech.visit(view="entry")
    tech.picks("F6", "today.csv", "\r\n".join([header, *rows]).encode("utf-8-sig"))
    for n in range(samples):
        tech.reads("th", f"Worklist: {samples - n}")
        if n % 3:
            tech.types(f"w{samples}-{n}")
        else:
            tech.press("ArrowDown", "Enter")
        tech.press("Control+Enter")
        tech.reads(".progress", "0 of 50 cells")
        tech.captures(1)
        if n % 2 == 0:
            tech.press("k")
            tech.types("900", "photometer")
            tech.press("y", "0", "3")
        tech.press("f")
        if tech.page.locator("dialog").count():
            tech.press("y")
        tech.sees("stored")
        record = service.get(f"samples/{service.get('samples', limit=1)[0]['sample']}")
        details, entries = record["details"], record["entries"]
        assert (details["animal"], details["ejaculate"]) == (f"W{samples}-{n}", f"E{n}")
        assert len(record["fields"]) == 1
        kept = [details[name] for name in ("volume_ml", "dilution", "note", "batch")]
        kept += [entries["concentration_m_per_ml"], sum(entries["tally"].values())]
        full = [n + 2.5, "1+39", f"note {n}", f"lot {n}", 900, 2]
        assert kept == ([None, "1+29", "", "", None, 0] if n % 2 else full)
        tech.press("n")
    tech.reads(".rows", "No worklist")

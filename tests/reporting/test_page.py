"""result.html in a browser, and result.pdf, as `analyze` writes them."""

import csv
import io
import json
import re
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

import vetcasa
from tests.capture.footage import write_video
from tests.cli.running import BULL, analyze, refusal
from tests.screen.driving import chromium
from vetcasa.core.errors import InputError
from vetcasa.reporting import page as page_module
from vetcasa.reporting.letterhead import read_logo
from vetcasa.simulation import simulate_field

NAME = "<img src=x onerror=alert(1)> $js <!-- Žofie"
LAB = "</script><script>alert(2)</script> & Sons"
SIZE_PX, BARS_PX, BLURRED = (320, 240), 40, 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two fields: one with black bars and a blurred frame, and a plain one."""
    folder = tmp_path_factory.mktemp("page")
    for seed, name in enumerate((NAME, "plain")):
        scene = simulate_field(cells=25, size_px=SIZE_PX, debris=0.4, pinhead_share=0.2, seed=seed)
        frames = [frame.pixels for frame in scene.frames()]
        if not seed:
            frames[BLURRED] = cv2.GaussianBlur(frames[BLURRED], (0, 0), 6)
            frames = [np.pad(pixels, ((0, 0), (BARS_PX, BARS_PX))) for pixels in frames]
        write_video(folder / f"{name}.avi", frames, 60, "ffv1")
    Image.new("RGBA", (900, 200), (0, 120, 0, 200)).save(folder / "logo.png")
    clips, head = sorted(folder.glob("*.avi")), ["--lab-name", LAB, "--logo", folder / "logo.png"]
    head += ["--breed", "Angus", "--viability", 77]
    analyze(folder / "out", *clips, *BULL, *head)
    return folder


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as launched:
        yield launched


@contextmanager
def opened(browser, out):
    page, faults, address = browser.new_page(), [], (out / "result.html").as_uri()
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda asked: asked.url == address or faults.append(asked.url))
    page.goto(address)
    yield page
    page.close()
    assert faults == []


def content(out):
    text = (out / "result.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])


def test_a_ring_leads_to_its_line_of_cells_csv_and_a_row_to_its_cell(browser, folder):
    lines = (folder / "out/cells.csv").read_text().splitlines()
    rows = list(enumerate(csv.DictReader(lines), 2))
    with opened(browser, folder / "out") as page:
        for field, left_px in (("1", BARS_PX), ("2", 0)):
            page.select_option("#field", f"Field {field}")
            own = [(n, row) for n, row in rows if row["field"] == field]
            for line, row in [(n, row) for n, row in own if row["first_frame"] == "0"][2:14:4]:
                zoom = page.locator("#view").bounding_box()["width"] / SIZE_PX[0]
                x, y = (float(row["x"]) - left_px) * zoom, float(row["y"]) * zoom
                page.click("#view", position={"x": x, "y": y})
                shown = page.locator("[aria-selected=true] td").all_inner_texts()
                assert ",".join(shown) == f"{line},{lines[line - 1]}"
            page.click("#cells tr:last-child")
            assert page.inner_text("#now").startswith(f"Frame {own[-1][1]['first_frame']},")


def test_it_plays_and_shows_what_was_not_counted(browser, folder):
    with opened(browser, folder / "out") as page:
        assert re.search(r"(not a sperm|pinhead) [1-9]", page.inner_text("#legend"))
        assert "1 blurred" in page.inner_text("#reasons")
        assert page.inner_text("#unfit figcaption") == f"Frame {BLURRED}"
        page.locator("#frame").fill(str(BLURRED))
        assert "was left out" in page.inner_text("#now")
        assert "static 0" in page.inner_text("#legend")
        page.click("#play")
        page.locator("#now", has_text="Frame 32,").wait_for()


def test_users_text_stays_text_on_both_papers(browser, folder):
    with opened(browser, folder / "out") as page:
        assert page.inner_text("#lab") == LAB
        assert NAME in page.inner_text("h1") and NAME in page.inner_text("#fields")
    (sheet,) = PdfReader(folder / "out/result.pdf").pages
    letters = "".join(sheet.extract_text().split())  # a long word is broken
    assert all(text.replace(" ", "") in letters for text in (LAB, NAME))
    assert len(sheet.images) == 2


def test_the_pdf_has_each_fields_values_and_invents_no_identity(folder):
    words = " ".join(PdfReader(folder / "out/result.pdf").pages[0].extract_text().split())
    second = json.loads((folder / "out/result.json").read_text())["fields"][1]
    assert f"2 plain.avi 60 of 60 {second['cells_per_frame']:.1f} – " in words
    assert "the species has 9.5 µm" in words
    assert "Breed Angus" in words and "Viable (entered) 77.0" in words
    assert not re.search("unnamed|Sample 0|fresh|Collected", words)


def test_tracks_alone_get_a_page_and_withdraw_an_earlier_pdf(browser, folder, tmp_path):
    (tmp_path / "result.pdf").write_bytes((folder / "out/result.pdf").read_bytes())
    (tracks := tmp_path / "t.txt").write_bytes((folder / "out/field-2.tracks.txt").read_bytes())
    vetcasa.measure(tracks, species="bull", fps=60, um_per_px=1, out=tmp_path)
    assert not (tmp_path / "result.pdf").exists()
    with opened(browser, tmp_path) as page:
        assert re.search("progressive [1-9]", page.inner_text("#legend"))


def test_an_empty_field_has_a_page(browser, tmp_path):
    grain = np.random.default_rng(0).normal(120, 2, (30, 96, 128)).astype(np.uint8)
    write_video(tmp_path / "empty.avi", list(grain), 60, "ffv1")
    analyze(tmp_path, tmp_path / "empty.avi", *BULL)
    with opened(browser, tmp_path) as page:
        assert "No sperm" in page.inner_text("#warnings")
        page.click("#view")


@pytest.mark.parametrize(("limit", "most"), [("MAX_POINTS", 400), ("MAX_ROWS", 1)])
def test_past_its_limits_the_page_plays_the_start_and_says_so(
    browser, folder, tmp_path, monkeypatch, limit, most
):
    monkeypatch.setattr(page_module, limit, most)
    monkeypatch.setattr(page_module, "MAX_PICTURE_BYTES", 30_000)
    analyze(tmp_path, folder / "plain.avi", *BULL)
    (field,) = content(tmp_path)["fields"]
    assert 0 < len(field["frames"]) < 25
    assert 0 < sum(map(len, field["pictures"].values())) < 40_000
    with opened(browser, tmp_path) as page:
        assert f"first {len(field['frames'])} of the 60 frames" in page.inner_text("#limits")


@pytest.mark.parametrize("name", ["result.pdf", "result.html"])
def test_someone_elses_paper_is_not_replaced(folder, tmp_path, capfd, name):
    (tmp_path / name).write_text("mine")
    assert name in refusal(capfd, "analyze", folder / "plain.avi", *BULL, "--out", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "level"),
    [("RGBA", (0, 0, 0, 0), "png", 255), ("I;16", 25_600, "png", 100), ("CMYK", 0, "jpg", 255)],
)
def test_a_logo_as_designers_save_it(tmp_path, mode, colour, suffix, level):
    Image.new(mode, (1800, 300), colour).save(path := tmp_path / f"logo.{suffix}")
    logo = Image.open(io.BytesIO(read_logo(path)))
    assert logo.size == (600, 100)
    assert np.asarray(logo) == pytest.approx(level, abs=2)


def test_a_logo_that_cannot_be_read_is_refused(tmp_path):
    (tmp_path / "logo.svg").write_text("<svg/>")
    for name in ("logo.svg", "absent.png"):
        with pytest.raises(InputError, match=name):
            read_logo(tmp_path / name)

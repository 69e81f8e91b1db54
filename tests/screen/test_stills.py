"""Stills, the gallery of their cells, and the live view's marks, in a real browser."""

import cv2
import pytest

from tests.screen.driving import Service
from tests.waiting import until
from vetcasa.simulation.smears import simulate_smear

MEAN_LEVEL = """() => {
    const canvas = document.querySelector("canvas"), { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    return data.reduce((sum, level, at) => sum + (at % 4 ? 0 : level), 0) / width / height;
}"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Two stained smears take turns under the camera."""
    folder = tmp_path_factory.mktemp("smear")
    (folder / "slide").mkdir()
    for frame in range(2):
        pixels = simulate_smear(size_px=(800, 600), cells=16, seed=3 + frame).pixels
        cv2.imwrite(str(folder / "slide" / f"{frame}.png"), pixels)
    scales = '[{ objective = "40x", um_per_px = 0.24 }, { objective = "10x", um_per_px = 1 }]'
    camera = 'kind = "replay"\nfiles = ["slide"]\nfps = 25'
    with Service(
        folder, camera, f'scales = {scales}\nscreen.names = ["bench.localhost"]'
    ) as running:
        yield running


def test_a_percentage_is_a_proposal_until_every_cell_is_confirmed(tech, service):
    sample = service.start("P-1", protocol="boar", objective="10x")
    tech.visit("/sample/stills")
    tech.press("a", "Space", "Control+Enter")
    tech.reads("#message", "Objective: this is needed")
    tech.fills(objective="40x", stain="Coomassie")
    tech.press("Control+Enter", "g")
    tech.reads(".summary", "proposed")
    cells = service.get(f"samples/{sample}/assays/acrosome")["cells"]
    assert f"/{cells[0]['id']}?" in tech.page.get_attribute("[aria-selected=true] img", "src")

    tech.press("1", "1", *["0"] * (len(cells) - 3))
    tech.reads(".summary", "1 to confirm")
    assert "acrosome_reacted_pct" not in service.open_sample()["values"]
    assert tech.page.evaluate("[...document.images].every((i) => !i.complete || i.naturalWidth)")
    label = tech.page.locator(".summary .dim", has_text="Acrosome reacted").first.bounding_box()
    assert label["width"] > label["height"]
    tech.press("0", "Control+Enter")
    tech.reads(".summary", "Every cell is confirmed")
    value = service.open_sample()["values"]["acrosome_reacted_pct"]
    assert value["origin"] == "confirmed"
    assert value["value"] == pytest.approx(200 / len(cells), abs=0.06)
    tech.press("v")
    tech.reads(".values dl", "confirmed")

    tech.page.set_viewport_size({"width": 1280, "height": 800})
    assert min(each.bounding_box()["width"] for each in tech.page.locator(".values dd").all()) > 60

    tech.press("s", "g", "l", "d")
    assert service.open_sample()["assays"] == []


def test_no_key_in_the_gallery_changes_a_cell_unasked_or_is_lost(tech, colleague, service):
    def confirmed():
        cells = service.get(assay)["cells"]
        return {cell["id"]: cell["label"] for cell in cells if cell["confirmed"]}

    sample = service.start("P-5", protocol="boar", objective="40x")
    assay = f"samples/{sample}/assays/heads"
    first = [cell["id"] for cell in service.post(f"{assay}/capture")["cells"]]
    service.post(f"{assay}/confirm", labels=dict.fromkeys(first, "normal"), seen={})
    tech.visit("/sample/stills")
    tech.press("4")
    tech.reads("#message", "Every cell is confirmed")
    tech.press("g", "Space", "g")
    colleague.visit("/sample/stills")
    tech.press("4", "4", "4", "5", "Backspace")
    assert sorted(confirmed().values()) == ["bent_tail"] * 3 + ["normal"] * len(first)
    colleague.press("6")
    colleague.reads("#message", "changed elsewhere")

    ticks = tech.page.locator("figure.confirmed").count()
    tech.page.context.set_offline(True)
    tech.page.keyboard.press("7")
    tech.reads(".summary", "1 label not saved")
    assert tech.page.locator("figure.confirmed").count() <= ticks
    tech.page.context.set_offline(False)
    until(lambda: "pyriform_head" in confirmed().values())

    tech.press("PageUp", "PageUp")
    before = confirmed()
    tech.page.evaluate(  # in one go, as a loaded machine would slow a double tap
        """() => ["PageDown", "Ctrl+Enter"].forEach(
            (key) => document.querySelector(`[aria-keyshortcuts="${key}"]`).click())"""
    )
    tech.reads("#message", "only just come up")
    tech.press("a")
    tech.reads(".summary", "Acrosome")
    assert confirmed() == before


@pytest.mark.parametrize(("objective", "words"), [("10x", "too low"), ("40x", "proposed as")])
def test_the_live_marks_say_what_they_are(tech, service, objective, words):
    service.start("P-2", protocol="boar", objective=objective)
    tech.visit(view="capture")
    tech.press("m")
    tech.reads(".caption", words)


@pytest.mark.slow
def test_a_tablet_gets_the_same_picture_as_a_jpeg(browser, at_rest):
    at_rest.start("P-4", protocol="boar", objective="10x")
    means = []
    for host in ("127.0.0.1", "bench.localhost"):
        with browser.new_page() as page:
            with page.expect_request("**/api/live?*") as asked:
                page.goto(f"http://{host}:{at_rest.port}")
            assert ("raw=true" in asked.value.url) == (host == "127.0.0.1")
            until(lambda: page.evaluate("document.querySelector('canvas')?.frames"))
            means.append(page.evaluate(MEAN_LEVEL))
    smears = [
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in at_rest.folder.glob("slide/*")
    ]
    for mean in means:  # either smear may be under the camera
        assert min(abs(mean - smear.mean()) for smear in smears) <= 1.5


@pytest.mark.slow
def test_a_lost_camera_shows_no_frozen_picture(tech, service):
    service.start("P-3", protocol="boar", objective="10x")
    tech.visit(view="capture")
    tech.page.wait_for_selector(".indicator")
    (service.folder / "slide").rename(service.folder / "unplugged")
    tech.reads(".note", "No picture")
    tech.page.wait_for_selector("canvas", state="hidden")
    tech.press("Space")
    tech.reads("#message", "not connected")
    (service.folder / "unplugged").rename(service.folder / "slide")
    tech.page.wait_for_selector("canvas")

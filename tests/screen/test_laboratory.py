"""History, set-up and the daily check, in a real browser."""

import json

import cv2
import pytest

from tests.screen.driving import QUICK, Service, Technician
from tests.waiting import until
from vetcasa.simulation.targets import render_beads, render_micrometer


def newest_change(tech):
    tech.press("6")
    tech.sees("changes")
    return tech.page.locator("tbody tr").first.inner_text()


@pytest.fixture(scope="module")
def passed(service):
    return [service.finished("Sire", ejaculate=f"E{n}", volume_ml=5 + n) for n in range(3)]


def test_passed_ejaculates_are_pooled_and_the_pool_retested(tech, service, passed):
    tech.visit("/history")
    tech.types("sire")
    tech.press("Space", "ArrowDown", "Space", "F7")
    tech.types("L-9", "op-1", "")
    tech.sees("stored")
    (pool,) = service.get("samples", text="L-9")
    assert (pool["pooled_from"], pool["values"]["volume_ml"]) == (passed[1:], 13)
    tech.reads(".report a", f"#{passed[1]} Sire E1")

    tech.press("e")
    tech.reads("h1", f"Retest of sample {pool['sample']}")
    tech.fills(protocol="quick")
    tech.press("Control+Enter")
    tech.reads("#message", "State: say how it was kept")
    tech.fills(state="thawed")
    tech.press("Control+Enter", "y", "0", "f", "y")
    tech.sees("stored")
    tech.visit(f"/record/{pool['sample']}")
    tech.reads(".retests", "thawed, L-9")

    tech.visit(f"/record/{passed[1]}")
    tech.reads(".standing", f"went into pool {pool['sample']}")
    tech.reads(".doses", "not for release")


def test_a_sire_has_a_point_for_each_fresh_ejaculate(tech, passed):
    tech.visit(f"/record/{passed[0]}")
    tech.press("t")
    tech.sees("trend")
    assert tech.page.locator("svg[aria-label^='Total motility'] circle").count() == 3


@pytest.mark.slow
def test_reopening_and_analysing_again_make_revisions(tech, service):
    sample = service.finished("B-1", volume_ml=5)
    tech.visit(f"/record/{sample}")
    tech.press("m", "o")
    tech.types("wrong volume")
    tech.sees("result")
    tech.press("i")
    tech.fills(volume_ml="6")
    tech.press("Control+Enter", "f", "y")
    tech.reads("dl", "wrong volume")
    tech.press("m", "a")
    tech.types("new cut-offs")
    tech.reads("dl", "Revision 3")
    assert json.loads(tech.saves("m", "j")[1])["details"]["volume_ml"] == 6
    assert service.get(f"samples/{sample}", revision=1)["details"]["volume_ml"] == 5
    tech.press("r")
    tech.reads("#actions", "Pause")
    assert "False" not in tech.page.inner_text("#actions")
    tech.visit(f"/record/{sample}/1")
    assert tech.page.get_by_role("button", name="Label").is_disabled()


def test_history_shows_no_doses_that_may_not_be_released(tech, service):
    strict = {"name": "flawless", "limits": {"total_motility_pct": {"minimum": 99}}}
    service.add_protocol(QUICK | strict)
    sample = service.finished("Poor", protocol="flawless", volume_ml=5)
    assert service.get(f"samples/{sample}")["doses"]["count"] > 0
    tech.visit("/history")
    assert tech.page.locator("tr", has_text="Poor").inner_text().split()[-2:] == ["–", "failed"]


@pytest.mark.slow
def test_beads_are_counted_to_the_end_in_the_usual_chamber(browser, tmp_path):
    (tmp_path / "beads").mkdir()
    for seed in range(9):
        cv2.imwrite(str(tmp_path / "beads" / f"{seed}.png"), render_beads(246, seed=seed))
    camera = 'kind = "replay"\nfiles = ["beads"]\nfps = 25'
    more = 'chamber = "plain-20"\nscales = [{ objective = "10x", um_per_px = 1 }]'
    with Service(tmp_path, camera, more) as service:
        tech = Technician(browser, service)
        tech.visit("/check")
        tech.press("b")
        tech.fills(name="lot 4", m_per_ml="40", operator="op-1")
        tech.press("Control+Enter", "Space", "Control+Enter")
        tech.reads(".run", "of 664 beads")
        until(lambda: tech.press("Space") or "Counting" not in tech.page.inner_text(".run"))
        tech.reads(".run", "Passed")
        (run,) = service.get("checks")[0]["runs"]
        assert run["readings"][0]["value"] == pytest.approx(246 / 6.144, rel=0.02)
        tech.page.close()


def test_a_clip_becomes_the_daily_check(tech, passed):
    tech.visit("/check")
    tech.press("c")
    tech.types("Bull clip", str(passed[0]), "1", "op-1")
    tech.reads("button", "due")
    for runs in (1, 2):
        tech.press("Space", "Control+Enter")
        tech.reads(".run", "Passed")
        assert tech.page.locator("svg[aria-label='Total motility, %'] circle").count() == runs


@pytest.mark.slow
def test_saving_a_profile_untouched_changes_nothing_in_it(tech, service):
    before = service.get("lab")
    for page, row in (("protocols", "bull-soundness"), ("protocols", "boar"), ("species", "human")):
        tech.visit(f"/setup/{page}", page)
        tech.page.get_by_role("cell", name=row, exact=True).click()
        tech.fills(operator="op-1")
        tech.press("Control+Enter")
        tech.reads("#message", "Saved")
    assert service.get("lab") == before


@pytest.mark.slow
def test_a_limit_and_a_cut_off_are_changed_on_record(tech, service):
    tech.visit("/setup/protocols")
    tech.page.get_by_role("cell", name="quick").click()
    tech.fills(name="strict", operator="op-3", **{"limits.0.minimum": "0.8"})
    tech.press("Control+Enter")
    tech.reads("#message", "write 70 for 0.7")
    tech.fills(**{"limits.0.minimum": "80"})
    tech.press("Control+Enter")
    tech.reads("td", "strict")
    strict = next(each for each in service.get("lab")["protocols"] if each["name"] == "strict")
    assert strict["limits"]["total_motility_pct"]["minimum"] == 80
    assert strict["dose"].items() >= QUICK["dose"].items()
    tech.page.get_by_role("cell", name="strict").click()
    tech.press("F7")
    tech.reads("dialog", "Remove the lab's protocol strict?")
    tech.press("Control+Enter")
    assert "strict" not in [each["name"] for each in service.get("lab")["protocols"]]

    tech.press("3", "ArrowDown", "Enter")
    tech.fills(**{"progressive.str_pct": "55"})
    tech.press("Control+Enter")
    change = newest_change(tech)
    assert all(words in change for words in ("op-3", "species boar", "Progressive, STR", "→ 55"))


@pytest.mark.slow
def test_a_chamber_is_fitted_to_reference_counts(tech, service, passed):
    counts = {n: service.get(f"samples/{n}")["result"]["concentration_m_per_ml"] for n in passed}
    tech.visit("/setup/chambers")
    tech.press("f")
    pairs = " ".join(f"{sample}={1.2 * count:.1f}" for sample, count in counts.items())
    tech.fills(chamber="plain-20", operator="op-1", pairs=pairs)
    tech.press("Control+Enter")
    tech.reads("dialog", "1.200")
    tech.press("y")
    assert "Correction factor: 1.0 → 1.2" in newest_change(tech)


@pytest.mark.slow
def test_the_clock_is_set_on_record(tech, service):
    tech.visit("/setup/clock")
    tech.press("t")
    tech.types("2041-03-04 05:06", "op-1")
    tech.reads(".clock", "2041-03-04 05:0")
    assert "2041-03-04" in newest_change(tech)


def test_the_scale_comes_from_a_micrometer(tech, service):
    tech.visit("/setup/scale")
    tech.press("m", "Control+Enter")
    tech.page.wait_for_selector("#message.bad")  # cells are no micrometer
    tech.press("Escape")
    picture = render_micrometer(0.613, angle_deg=7, size_px=(480, 360))
    tech.picks("o", "scale.png", cv2.imencode(".png", picture)[1].tobytes())
    tech.types("10")
    tech.reads("dialog", "µm per pixel")
    tech.types("20x", "op-1")
    assert service.get("lab")["objectives"]["20x"] == pytest.approx(0.613, rel=0.005)
    assert "ticks" in newest_change(tech)

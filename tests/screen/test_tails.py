"""Confirming droplets on the simulated boar bench, in a real browser."""

from pathlib import Path

import pytest

from tests.screen.driving import Service, text_of

CONFIG = Path(__file__).parents[2] / "configs" / "simulated-boar.toml"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    camera = CONFIG.read_text(encoding="utf-8").partition("[camera]")[2]
    with Service(tmp_path_factory.mktemp("boar"), f"seed = 4{camera}") as running:
        yield running


def test_two_pages_of_loops_settle_a_held_sample(tech, service):
    details = {"protocol": "boar", "volume_ml": 250, "dilution": "1+9", "chamber": "leja-20"}
    sample = service.start("P-1", fields=2, **details)
    tech.visit("/sample/result")
    tech.reads(".verdict", "Confirm it under Tails")
    tech.reads(".shares", "proposed")
    tech.press("f", "w")
    tech.sees("tails")
    for page in range(2):
        tech.page.wait_for_timeout(1600)
        assert tech.page.locator(".crops canvas").count() == 12
        tech.press(*"0" * 11, "5" if page else "0")
        tech.reads("[aria-selected=true]", "Coiled tail" if page else "Normal")
        tech.press("Enter")
    answers = [form for f in service.open_sample()["fields"] for form in f["form_answers"].values()]
    assert sorted(answers) == ["coiled_tail", *["normal"] * 23]
    while service.open_sample()["result"]["forms"]["answers_wanted"]:
        tech.page.wait_for_timeout(1600)
        tech.press(*"0" * 12, "Enter")
    tech.reads(".shares", "confirmed")
    service.post(f"samples/{sample}/finish")
    assert "Motile, sound tail" in text_of(service.get(f"samples/{sample}/pdf"))

"""Standing, History, and the questions that keep a slip from passing, in a real browser."""

import pytest

from tests.screen.driving import QUICK, Service, Technician

COUNTED = {"concentration_m_per_ml": 1000, "tally": {"normal": 100}}


@pytest.fixture(scope="module", autouse=True)
def typed(service):
    add_typed(service)


def add_typed(service):
    dose = QUICK["dose"] | {"counts": "all"}
    limits = {"normal_forms_pct": {"minimum": 70}}
    service.add_protocol(QUICK | {"name": "typed", "limits": limits, "dose": dose})


def passed(service, animal, **details):
    return service.finished(animal, 0, COUNTED, protocol="typed", volume_ml=4, **details)


def opened(tech, animal, fields=0, **details):
    sample = tech.service.start(animal, fields, **{"protocol": "typed", "volume_ml": 4} | details)
    tech.service.post(f"samples/{sample}/entries", entries=COUNTED)
    tech.visit("/sample/result")
    return sample


def tick(tech, sample):
    return tech.page.get_by_label(f"Pool sample {sample}", exact=True)


def test_a_labelled_ejaculate_is_pooled_with_a_warning_and_the_pool_undone(tech, service, browser):
    parts = [passed(service, f"Mix-{n}") for n in (1, 2)]
    other = Technician(browser, service, (1280, 800))
    other.visit(f"/record/{parts[0]}")
    service.get(f"samples/{parts[0]}/label")
    tech.visit("/history")
    for part in parts:
        tick(tech, part).tap()
    tech.taps("Pool 2")
    tech.reads("dialog", f"A label was printed for sample {parts[0]}")
    tech.types("L-1", "op-1", "")
    tech.reads(".warnings", "is void now")
    other.reads(".standing", "Destroy any label")
    other.press("F3")
    other.reads("tr:has-text('Mix-1')", "pooled")
    assert tick(other, parts[0]).count() == 0

    tech.taps("More", "Undo pool")
    tech.types("wrong tick")
    tech.reads(".standing", "The pool was undone: wrong tick")
    other.reads("tr:has-text('Mix-1')", "for release")
    other.page.close()


@pytest.mark.parametrize("back", ["F3", "browser"])
def test_history_keeps_its_search_and_ticks_after_back(tech, service, back):
    first, second = (passed(service, f"Kept-{back}-{n}") for n in (1, 2))
    tech.visit("/history")
    tech.types(f"kept-{back}")
    tech.press("Space", "ArrowDown", "Enter")
    tech.reads("h1", f"#{first}")
    tech.press("F3") if back == "F3" else tech.page.go_back()
    tech.sees("history")
    assert tech.page.input_value("[name=text]") == f"kept-{back}"
    assert tech.page.locator("tbody tr").count() == 2 and tick(tech, second).is_checked()
    tech.press("Space")
    tech.reads("#actions", "Pool 2")


def test_history_takes_a_range_of_days(tech, service):
    sample = passed(service, "Today")
    today = service.get(f"samples/{sample}")["collected_at"][:10]
    tech.visit("/history")
    for first, last, is_found in (
        ("2025-01-01", "2025-01-02", False),
        ("2025-01-01", today, True),
        ("2099-01-01", "", False),
        (today, "", True),
    ):
        tech.page.fill("[name=first_day]", first)
        tech.page.fill("[name=last_day]", last)
        tech.reads(".rows", "Today" if is_found else "No sample matches")


def test_a_correction_days_later_leaves_the_trend_in_order(browser, tmp_path):
    with Service(tmp_path) as service:
        add_typed(service)
        for day in (1, 2, 3):
            service.post("setup/clock", now=f"2031-05-0{day} 08:00", operator="op-1")
            if day < 3:
                passed(service, "Sire")
        service.post("samples/1/reopen", reason="late")
        service.post("samples/1/finish")
        tech = Technician(browser, service)
        tech.visit("/trend/Sire")
        times = tech.page.locator(".time").all_inner_texts()
        assert [time[:10] for time in times] == ["2031-05-02", "2031-05-01"]
        assert "05-03" not in tech.page.locator("#view").text_content()
        tech.page.close()


def test_measuring_an_animal_again_asks_whether_it_is_another_ejaculate(tech, service):
    first = passed(service, "Twice")
    second = opened(tech, "twice")
    tech.press("f")
    tech.reads("dialog", f"Sample {first} will be superseded")
    tech.taps("Details")
    tech.fills(ejaculate="2")
    tech.press("Control+Enter", "f")
    tech.sees("stored")
    states = [service.get(f"samples/{sample}")["standing"]["state"] for sample in (first, second)]
    assert states == ["for_release"] * 2


def test_a_retest_stays_one_when_its_animal_is_edited_and_recalls_the_batch(tech, service):
    batch = passed(service, "Straws")
    tech.visit(f"/record/{batch}")
    tech.press("e")
    tech.fills(animal="Straws 2", protocol="typed", state="thawed")
    tech.reads("h1", f"Retest of sample {batch}")
    tech.press("Control+Enter", "y", "n")
    tech.fills(normal="30", bent_tail="70")
    tech.press("Control+Enter", "f")
    tech.reads("dialog", "which is of Straws")
    tech.reads("dialog", f"Sample {batch} will be recalled")
    tech.press("y")
    tech.sees("stored")
    tech.visit(f"/record/{batch}")
    tech.reads(".standing", "Recalled")
    assert tech.page.locator(".verdict.pass").count() == 0


def test_an_implausible_volume_is_confirmed_for_that_volume_alone(tech):
    opened(tech, "Flood", volume_ml=650)
    tech.reads(".asking", "650 mL is outside")
    tech.press("o", "y")
    tech.reads(".doses", "32500")
    tech.press("i")
    tech.fills(volume_ml="660")
    tech.press("Control+Enter")
    tech.reads(".asking", "660 mL is outside")


def test_extended_semen_is_asked_for_its_extender_and_each_count_for_its_source(tech):
    opened(tech, "Thinned", fields=1)
    tech.press("i")
    tech.page.locator("details").evaluate("(more) => (more.open = true)")
    tech.fills(drawn_from="extended")
    tech.press("Control+Enter")
    tech.reads("#message", "how much went in?")
    tech.fills(extender_added_ml="4")
    tech.press("Control+Enter")
    tech.reads(".warnings", "raw or the extended semen")
    tech.press("k", "Control+Enter")
    tech.reads("#message", "The reading is of: ")
    tech.fills(concentration_drawn_from="raw")
    tech.press("Control+Enter")
    tech.reads(".doses", "200 doses")

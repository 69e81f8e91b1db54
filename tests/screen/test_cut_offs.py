import pytest


def test_other_cut_offs_are_previewed_for_a_stored_sample(tech, service):
    sample = service.finished("P-1", volume_ml=5)
    tech.visit(f"/record/{sample}")
    tech.press("m", "g")
    tech.fills(**{"species.progressive.vap_um_s": "900"})
    tech.press("Control+Enter")
    tech.reads("dialog tr:has-text('Progressive motility') td:last-child", "0.0 %")
    assert service.get(f"samples/{sample}")["revisions"] == [1]


@pytest.mark.slow
def test_a_gate_and_a_running_mean_are_set_up_and_kept(tech, service):
    def goat():
        return next(each for each in service.get("lab")["species"] if each["name"] == "goat")

    def edit(**texts):
        tech.visit("/setup/species")
        tech.page.get_by_role("cell", name="goat", exact=True).tap()
        tech.rests()
        tech.fills(operator="AB", **texts)
        tech.press("Control+Enter")

    row = {"gates.0.gate": "Very fast", "gates.0.value": "VCL", "gates.0.minimum": "150"}
    edit(**row, **{"running_mean.points": "5"})
    saved = goat()
    assert saved["gates"]["very_fast"]["vcl_um_s"] == {"minimum": 150, "maximum": None}
    assert saved["running_mean"] == {"points": 5, "alh": "mean"}
    assert service.get("lab")["quantities"]["gate_very_fast_pct"]["label"] == "Very fast"
    edit(tail_length_um="51")
    assert goat() == saved | {"tail_length_um": 51}

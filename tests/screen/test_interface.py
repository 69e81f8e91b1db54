"""The interface for the laboratory's software, on a real service with a password."""

import os
import subprocess
import sys

import httpx
import pytest
from PIL import Image

from tests.screen.driving import Service, text_of
from tests.test_manual import ROOT, blocks_of

PASSWORD = "several words of your own"
COUNTED = {"concentration_m_per_ml": 900, "tally": {"normal": 90, "bent_tail": 10}}
FORMS = {"name": "forms", "species": "bull", "limits": {"normal_forms_pct": {"minimum": 70}}}
DOSE = {"cells_millions": 20, "volume_ml": 0.25, "counts": "all"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Sample 1 passed, and its retest, sample 2, failed."""
    folder = tmp_path_factory.mktemp("interface")
    Image.new("RGB", (60, 20), "green").save(folder / "logo.png")
    more = f'logo = "logo.png"\n[screen]\npassword = "{PASSWORD}"'
    with Service(folder, more=more) as service:
        service.http.auth = "", PASSWORD
        service.add_protocol(FORMS | {"dose": DOSE})
        stated = {"breed": "Jersey", "collection_time": "7:05", "volume_ml": 5}
        service.finished("B1", 0, COUNTED | {"viable_pct": 81}, protocol="forms", **stated)
        spoilt = {"tally": {"normal": 10, "bent_tail": 90}}
        service.finished("B1", 0, spoilt, protocol="forms", retest_of=1, state="thawed")
        yield service


def told(page):
    return [(each["sample"], each["standing"]["state"]) for each in page["results"]]


def test_results_come_in_order_with_each_change_of_standing(lab):
    whole = lab.get("v1/results")
    assert told(whole)[0] == (1, "for_release")
    assert sorted(told(whole)[1:]) == [(1, "recalled"), (2, "test_only")]
    assert all(each["record"]["standing"] == each["standing"] for each in whole["results"])
    paged, page = [], {"cursor": "", "more": True}
    while page["more"]:
        page = lab.get("v1/results", cursor=page["cursor"], limit=1)
        paged += page["results"]
    assert (paged, page["cursor"]) == (whole["results"], whole["cursor"])
    assert lab.get("v1/results", cursor=page["cursor"]) == whole | {"results": []}


@pytest.mark.parametrize("cursor", ["2-00000000", "999-00000000", "0-00000000"])
def test_a_cursor_from_another_history_starts_again(lab, cursor):
    assert lab.get("v1/results", cursor=cursor) == lab.get("v1/results") | {"restarted": True}


def test_a_record_and_its_report_have_the_standing_now(lab):
    record = lab.get("v1/samples/1")
    assert record == lab.get("samples/1/json") == lab.get("v1/samples/1", revision=1)
    assert record["standing"]["state"] == "recalled"
    assert lab.get("v1/samples/2")["details"]["dose_ml"] == 0.25
    pdf = lab.get("v1/samples/1/pdf")
    for words in ("RECALLED", "Breed Jersey", "Collected 07:05", "Viable (entered) 81.0"):
        assert words in text_of(pdf)
    assert b"/DCTDecode" in pdf  # the logo


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("samples/9", 404),
        ("samples/9/pdf", 404),
        ("samples/1?revision=7", 404),
        ("samples/x", 400),
        ("results?cursor=5", 400),
        ("results?since=5", 400),
        ("results?limit=100000", 400),
    ],
)
def test_a_bad_request_says_why(lab, path, status):
    answer = lab.http.get(f"v1/{path}")
    assert answer.status_code == status and answer.json()["message"]


def test_a_worklist_is_added_once_and_whole_or_not_at_all(lab):
    rows = [{"animal": "007", "protocol": "bull", "collection_time": "2026-03-04T08:30:00"}]
    for bad in ({"animal": "8", "protocol": "cat"}, {"animal": "8", "volume": 3}):
        answer = lab.http.post("v1/worklist", json={"rows": [*rows, bad]})
        assert answer.status_code == 400 and "rows.1" in answer.json()["message"]
    assert [lab.post("v1/worklist", rows=rows)["added"] for _ in range(2)] == [1, 0]
    table = b"Bull;Protocol;Breed;Collection time;Collected by\n9;bull;Angus;4.3.2026 9:00;op\n"
    kind = {"content-type": "application/octet-stream"}
    assert lab.http.post("v1/worklist/file", content=table, headers=kind).json()["added"] == 1
    waiting = {row["animal"]: row for row in lab.get("worklist")}
    assert waiting["007"]["collection_time"] == "2026-03-04 08:30"
    assert (waiting["9"]["breed"], waiting["9"]["collection_time"]) == ("Angus", "2026-03-04 09:00")


def test_the_description_has_these_routes_alone_and_the_guards_cover_them(lab):
    described = lab.get("v1/openapi.json")
    assert described["info"]["version"] == "1"
    assert set(described["paths"]) == {
        *("/results", "/samples/{sample}", "/samples/{sample}/pdf", "/worklist", "/worklist/file")
    }
    assert set(described["components"]["schemas"]["Record"]["properties"]) == set(
        lab.get("v1/samples/1")
    )
    with httpx.Client(base_url=f"{lab.url}/api/v1", trust_env=False) as stranger:
        for path in ("results", "samples/1", "samples/1/pdf", "openapi.json"):
            assert stranger.get(path).status_code == 401
        assert stranger.post("worklist", json={}).status_code == 401
    assert lab.http.get("v1/results", headers={"origin": "http://a.example"}).status_code == 403


def test_the_manuals_client(lab, tmp_path):
    (block,) = blocks_of(ROOT / "docs/http.md")
    assert block.code.count("http://") == 1
    command = [sys.executable, "-c", block.code.replace("http://127.0.0.1:8650", lab.url)]
    options = {"cwd": tmp_path, "text": True, "env": os.environ | {"no_proxy": "*"}}
    assert "1 1 recalled" in subprocess.check_output(command, **options)
    assert "RECALLED" in text_of((tmp_path / "1.pdf").read_bytes())
    assert subprocess.check_output(command, **options) == ""
    assert [row["animal"] for row in lab.get("worklist")].count("B-101") == 1

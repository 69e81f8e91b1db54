"""Who is let in, and what bad requests get."""

import asyncio
import socket

import httpx
import pytest
from pydantic import ValidationError
from starlette.responses import PlainTextResponse

from tests.screen.driving import Service
from vetcasa.core.errors import UnavailableError
from vetcasa.screen import Screen, ScreenSettings
from vetcasa.screen.app import STATIC
from vetcasa.screen.guards import GUESSES, Guards

PASSWORD = "söme long: words"


def test_it_listens_on_loopback_unless_there_is_a_password():
    assert (ScreenSettings().host, ScreenSettings().port) == ("127.0.0.1", 8650)
    for host in ("0.0.0.0", "::", "192.0.2.7"):
        with pytest.raises(ValidationError, match="needs a password"):
            ScreenSettings(host=host)
        assert PASSWORD not in repr(ScreenSettings(host=host, password=PASSWORD))
    with pytest.raises(ValidationError, match="at least 8") as refusal:
        ScreenSettings(host="0.0.0.0", password="tiny")
    assert "tiny" not in str(refusal.value)
    with pytest.raises(ValidationError, match="IP address"):
        ScreenSettings(host="")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UnavailableError, match=f"port {port}"):
            Screen(None, ScreenSettings(port=port)).__enter__()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_other_origins_and_host_names_are_refused(service, headers, status):
    assert service.http.get("state", headers=headers).status_code == status
    answer = service.http.post("worklist/clear", json={}, headers=headers)
    assert answer.status_code == status
    assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_the_password_covers_every_address(tmp_path):
    more = f'[screen]\npassword = "{PASSWORD}"\nnames = ["Bench.local"]'
    with Service(tmp_path, more=more) as service, httpx.Client(trust_env=False) as client:
        for path in ("/", "/static/main.js", "/api/state"):
            url, named = service.url + path, {"host": "bench.local"}
            assert client.get(url).status_code == 401
            assert client.get(url, auth=("", "another one")).status_code == 401
            assert client.get(url, headers={"authorization": "Basic %"}).status_code == 401
            assert client.get(url, auth=("anyone", PASSWORD), headers=named).status_code == 200
        for _ in range(GUESSES):
            client.get(url, auth=("", "another one"))
        assert client.get(url, auth=("", PASSWORD)).status_code == 429
    assert PASSWORD not in (tmp_path / "serve.log").read_text()


@pytest.mark.parametrize(("client", "status"), [("127.0.0.1", 200), ("192.0.2.7", 401)])
def test_only_the_kiosk_can_be_spared_the_password(client, status):
    settings = ScreenSettings(password=PASSWORD, trust_loopback=True)
    app = Guards(PlainTextResponse("in"), settings)
    in_process = httpx.ASGITransport(app, client=(client, 5000))
    request = httpx.Request("GET", "http://localhost/")
    assert asyncio.run(in_process.handle_async_request(request)).status_code == status


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("samples", b"[1]", 400, "JSON object"),
        ("samples", b"\xff", 400, "JSON object"),
        ("samples", b"[" * 100_000, 400, "JSON object"),
        ("samples", b" " * (2 << 20), 400, "over 1 MB"),
        ("samples", b'{"details": {"animal": "a\\nb"}}', 400, "one line"),
        ("samples", b'{"details": {"animal": "a", "volume_ml": NaN}}', 400, "volume_ml"),
        ("samples", b'{"details": {"animal": "a", "protocol": "../x"}}', 400, "not set up"),
        ("samples/77/finish", b"{}", 409, "is not open"),
        (f"samples/{2**70}/reopen", b'{"reason": "r"}', 400, "sample"),
        ("worklist", b"{}", 400, "content type"),
        ("samples", iter([b" " * (1 << 20)] * 2), 400, "over 1 MB"),
        ("samples/1/reanalyse", b'{"reason": "r", "um_px": 1}', 400, "um_px: not a known"),
        ("samples/1/reanalyse?um_per_px=1", b'{"reason": "r"}', 400, "um_per_px: not a known"),
        ("samples/1/reanalyse", b'{"reason": "r", "um_per_px": NaN}', 400, "finite"),
        ("samples/1/reopen", b'{"reason": "a\\nb"}', 400, "one line"),
        ("samples/1/fields/1/leave-out", b"{}", 400, "reason: Field required"),
        ("setup/micrometer", b'{"division_um": NaN}', 400, "division_um"),
        ("checks/remove", b'{"name": "", "operator": "o"}', 400, "name"),
        ("pools", b'{"samples": [1], "batch": "b"}', 400, "at least 2"),
        ("pools", b'{"samples": [1, 0], "batch": "b"}', 400, "samples.1"),
    ],
    ids=range(20),
)
def test_a_bad_request_is_told_why(service, path, body, status, words):
    answer = service.http.post(path, content=body, headers={"content-type": "application/json"})
    assert (answer.status_code, words in answer.json()["message"]) == (status, True)


def test_only_the_pages_own_files_are_served(service):
    assert service.http.get(f"{service.url}/static/%2e%2e/guards.py").status_code == 404
    assert (
        service.http.get(f"{service.url}/static/main.js").text == (STATIC / "main.js").read_text()
    )


def test_a_refusal_names_the_field_as_the_form_knows_it(service):
    answer = service.http.post("samples", json={"details": {"animal": "a", "volume_ml": -1}})
    assert answer.json()["field"] == "details.volume_ml"
    assert service.http.get("live", params={"fps": "nan"}).json()["field"] == "fps"


def test_the_routes_describe_themselves_without_pages_that_fetch_scripts(service):
    paths = service.http.get(f"{service.url}/openapi.json").json()["paths"]
    assert {"get", "post"} == {*paths["/api/samples"]}
    assert {"200", "default"} == {*paths["/api/samples"]["post"]["responses"]}
    for page in ("docs", "redoc"):
        answer = service.http.get(f"{service.url}/{page}")
        assert (answer.status_code, answer.text) == (404, "Not Found")

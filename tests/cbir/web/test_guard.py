import httpx
import pytest

from cbir.web import guard, uploads
from tests import phantoms


@pytest.fixture(scope="module")
def stranger(explorer):
    with httpx.Client(base_url=explorer.origin, trust_env=False) as opened:
        yield opened


def test_every_route_but_health_needs_the_token(client, stranger):
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/health"]
    for method, path in [*routes, ("get", "/"), ("get", "/openapi.json")]:
        assert stranger.request(method, path).status_code == 401
    assert stranger.get("/health").json() == {"status": "ok"}


def test_the_token_comes_in_the_link_or_a_header_and_never_in_a_cookie(explorer, stranger):
    assert explorer.address == "127.0.0.1"
    assert stranger.get(explorer.link()).status_code == 200
    assert not stranger.cookies
    for wrong in ("", "é", explorer.token[:-1], f"{explorer.token}x"):
        assert stranger.get("/api/status", params={"token": wrong}).status_code == 401
        assert stranger.get("/api/status", headers={"authorization": f"Bearer {wrong}x".encode()}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "localhost:80@other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "[::1]:9000"}, 200),
    ],
)
def test_hosts_and_origins(client, headers, status):
    reply = client.get("/api/status", headers=headers)
    assert reply.status_code == status
    assert "access-control-allow-origin" not in reply.headers


def test_the_page_may_load_nothing_from_outside_and_nothing_is_cached(client):
    headers = client.get("/").headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_images_are_named_by_id_only(client, stranger, tmp_path):
    file = phantoms.write_png(tmp_path / "own.png")
    assert client.post("/api/search", json={"like": [str(file)]}).status_code == 422
    assert client.get(f"/api/images/{str(file).replace('/', '%2F')}/preview").status_code == 404
    assert stranger.get("/static/%2E%2E/app.py").status_code == 404


@pytest.mark.parametrize("path", ["/api/uploads", "/api/search/file", "/api/search"])
def test_a_body_is_limited_whether_or_not_it_declares_its_length(client, monkeypatch, path):
    monkeypatch.setattr(uploads, "MAX_BYTES", 1000)
    monkeypatch.setattr(guard, "MAX_JSON_BYTES", 1000)
    for content in (bytes(2000), iter([bytes(500)] * 4)):
        reply = client.post(path, content=content)
        assert reply.status_code == 413
        assert "limit" in reply.json()["detail"]

import hashlib
import http.server
import threading

import pytest

import cbir
from cbir.database import jars

CONTENT = bytes(range(256)) * 40
JAR = "org/example/part/1/part-1.jar"
WANTED = {JAR: hashlib.sha256(CONTENT).hexdigest()}


@pytest.fixture
def mirror(monkeypatch):
    """A repository on loopback that gives the answers in its list, then good ones."""
    answers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == f"/{JAR}" else 404)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(answers.pop(0) if answers else CONTENT)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CBIR_JARS", f"http://127.0.0.1:{server.server_port}/")
        yield answers
        server.shutdown()


def test_an_interrupted_download_is_tried_again(mirror, tmp_path):
    mirror.append(CONTENT[:100])
    assert (jars.install(tmp_path, WANTED) / "part-1.jar").read_bytes() == CONTENT


def test_a_wrong_download_is_never_kept(mirror, tmp_path):
    mirror += [CONTENT[::-1]] * 3
    with pytest.raises(cbir.ServerError, match=r"does not match its hash.*CBIR_JARS"):
        jars.install(tmp_path, WANTED)
    assert not list(tmp_path.glob("*.jar"))


def test_a_damaged_jar_is_replaced(mirror, tmp_path):
    (tmp_path / "part-1.jar").write_bytes(CONTENT[:-1])
    assert (jars.install(tmp_path, WANTED) / "part-1.jar").read_bytes() == CONTENT


@pytest.mark.parametrize("place", [JAR, "part-1.jar"])
def test_jars_can_come_from_a_folder(tmp_path, monkeypatch, place):
    monkeypatch.setenv("CBIR_JARS", str(tmp_path / "stick"))
    with pytest.raises(cbir.ServerError, match=r"Could not fetch part-1\.jar"):
        jars.install(tmp_path / "jars", WANTED)
    (tmp_path / "stick" / place).parent.mkdir(parents=True)
    (tmp_path / "stick" / place).write_bytes(CONTENT)
    assert (jars.install(tmp_path / "jars", WANTED) / "part-1.jar").read_bytes() == CONTENT

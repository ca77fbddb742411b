import json
import signal
import socket

import httpx
import pytest

import cbir
from cbir.web import server
from tests import processes


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_link_logs_nothing_and_ends_cleanly(location, monkeypatch, ending):
    monkeypatch.setenv("CBIR_TOKEN", "a token & more")
    with processes.start("serve", "-a", location, "--port", 0, "--no-browser", "--json") as process:
        try:
            printed = json.loads(process.stdout.readline())
            status = httpx.get(printed["url"], timeout=60, trust_env=False).status_code
        finally:
            process.send_signal(ending)
        assert process.communicate(timeout=60) == ("", "")
    assert printed["url"] == f"http://127.0.0.1:{printed['port']}/?token=a%20token%20%26%20more"
    assert (status, process.returncode) == (200, 0)


def test_a_taken_port_is_refused_if_it_was_asked_for_and_else_replaced(_shared, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = holder.getsockname()[1]
        with pytest.raises(cbir.InputError, match=f"Port {taken} is taken"):
            server.Explorer(_shared, port=taken)
        monkeypatch.setattr(server, "USUAL_PORT", taken)
        with server.Explorer(_shared).in_background() as explorer:
            assert explorer.port != taken
            assert httpx.get(f"{explorer.origin}/health", trust_env=False).is_success
            assert explorer.link("/image/1?region=2").endswith(f"?token={explorer.token}#/image/1?region=2")

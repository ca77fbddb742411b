"""`cbir serve`."""

import contextlib
import ipaddress
import json
import os
import signal
import threading
import webbrowser
from typing import TYPE_CHECKING

import click

from cbir.cli import options

if TYPE_CHECKING:
    from cbir import Archive


def serve(
    archive: "Archive",
    route: str = "",
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    browser: bool = True,
    as_json: bool = False,
) -> None:
    """Print the explorer's link, which starts at `route` (such as `/image/ID`), and serve until interrupted."""
    from cbir.web.server import Explorer

    explorer = Explorer(archive, host, port, os.environ.get("CBIR_TOKEN"))
    link = explorer.link(route)
    if not ipaddress.ip_address(explorer.address).is_loopback:
        click.echo(f"Listening on {host}, beyond loopback. The traffic is not encrypted.", err=True)
    with contextlib.suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        if as_json:
            click.echo(json.dumps({"url": link, "port": explorer.port, "token": explorer.token}))
        else:
            click.echo(f"The explorer is at {link}\nPress Ctrl+C to stop it.")
        if browser and options.has_screen():
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        explorer.run()


@click.command("serve")
@options.archive
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8765, or any free one if that is taken.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--no-browser", "--no-open", is_flag=True, help="Only print the link.")
@options.as_json
def serve_command(location: str | None, port: int | None, host: str, no_browser: bool, as_json: bool) -> None:
    """Explore the archive in a browser. CBIR_TOKEN sets the link's token."""
    if not host:
        raise click.BadParameter("give an address, such as 127.0.0.1", param_hint="--host")
    with options.opened(location, create=True) as archive:
        serve(archive, host=host, port=port, browser=not (no_browser or as_json), as_json=as_json)


COMMANDS = [serve_command]

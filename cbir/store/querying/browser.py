"""The way into the Neo4j Browser of an archive's own server."""

import html
from pathlib import Path
from urllib.parse import urlencode

from cbir.database.folder import Folder, write_private
from cbir.database.local import Address
from cbir.store.querying.guide import LOGIN_PAGE


def entrance(folder: Path, address: Address) -> Path:
    """A page that logs its reader in. It is a private file, as any user could read a link in the list of processes."""
    login = urlencode({"uri": address.uri, "username": address.username, "password": address.password})
    link = html.escape(f"{address.browser}{LOGIN_PAGE}#{login}")
    page = Folder(folder).run / "browser.html"
    write_private(
        page,
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0;url={link}">'
        f'<title>hrag-cbir</title><a href="{link}">Open the Neo4j Browser</a>\n',
    )
    return page

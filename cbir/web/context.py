"""What the routes share."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Header, Request

from cbir.archive import Archive
from cbir.web.job import Job
from cbir.web.uploads import Uploads

_REMEMBERED_WRITES = 10_000
Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=100, description="A request with a used key is not done again."),
]


class Context:
    def __init__(self, archive: Archive) -> None:
        self.archive, self.uploads = archive, Uploads(archive.settings)
        self.jobs = {
            "adding": Job("Adding", "Another folder is being added. Wait for it, or stop it."),
            "segmenting": Job("Outlining", "Structures are being looked for already. Wait for that, or stop it."),
            "auditing": Job("The audit", "An audit is running already. Wait for it, or stop it."),
        }
        self.verdicts: dict[str, str] = {}
        """What was made of each finding of the latest audit, by its key."""
        self.values: dict[str, dict[str, Any]] = {}
        """By key and id, the values that were given since that audit, which its map lacks."""
        self._writing = threading.Lock()
        self._written: OrderedDict[str, Any] = OrderedDict()

    def once(self, key: str | None, write: Callable[[], Any]) -> Any:
        """A request whose answer was lost comes again, perhaps from two tabs, and gets the first one's answer."""
        with self._writing:
            if key is None:
                return write()
            if key not in self._written:
                self._written[key] = write()
                if len(self._written) > _REMEMBERED_WRITES:
                    self._written.popitem(last=False)
            return self._written[key]


async def _context(request: Request) -> Context:
    return request.app.state.context


Shared = Annotated[Context, Depends(_context)]

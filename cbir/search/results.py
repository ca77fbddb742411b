"""The hits of one search, as a list, a table and a picture."""

import base64
import html
import os
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload

from cbir.dataframes import DataFrame
from cbir.errors import InputError
from cbir.search.hits import Hit, Search
from cbir.store.pictures import files


class Hits(list[Hit]):
    """Results, best first. A notebook shows them as pictures.

    >>> hits = archive.search("knee.dcm", k=5)
    >>> hits[:3].save("best.png")
    """

    def __init__(self, hits: Iterable[Hit], search: Search) -> None:
        super().__init__(hits)
        self._search = search

    @overload
    def __getitem__(self, index: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> "Hits": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Hit | Hits":
        found = super().__getitem__(index)
        return Hits(found, self._search) if isinstance(found, list) else found

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def to_dataframe(self) -> DataFrame:
        """A pandas DataFrame with a row for each hit. Needs pandas."""
        import pandas

        rows = [hit.to_dict() for hit in self]
        return pandas.DataFrame(rows, columns=None if rows else ["id", "score", "confidence", "box", "path", "frame"])

    def save(self, file: str | os.PathLike[str], paths: bool = False) -> None:
        """Draw the query and the results.

        Args:
            file: a PNG, PDF or SVG file to write.
            paths: caption results with their file names. By default they get ids, since paths often hold names.
        """
        from cbir.search import figure

        target, search = os.path.realpath(file), self._search
        asked = {each.path for each in (*search.like, *search.unlike)}
        if target in asked or files.at_paths(search.store.connection, [target]):
            raise InputError(f"{file} is one of your images. Save the results under another name.")
        figure.save(figure.sheet(search, self, paths), file)

    def _repr_html_(self) -> str:
        from cbir.search import figure

        picture = base64.b64encode(figure.png(figure.sheet(self._search, self, paths=False))).decode()
        return f'<img src="data:image/png;base64,{picture}" alt="{html.escape(f"A query and {len(self)} results")}">'

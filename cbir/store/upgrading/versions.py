"""Which version of each feature the graph holds, and replacing features in place.

Each image lists its own features' versions. The Archive node's `models` lists those that every image has, and is set
last, so an upgrade that was cut short is noticed and goes on with the images that are left.
"""

from collections.abc import Mapping, Sequence

from cbir.analysis import Computed
from cbir.database.folder import FORMAT
from cbir.methods import registry
from cbir.settings import Settings
from cbir.store import arrays, graph
from cbir.store.connecting.connection import Connection

_STALE = """
MATCH (i:Image)-[:DATA]->(d) WHERE i.serial >= 0
WITH i, [version IN $versions WHERE NOT version IN coalesce(d.versions, [])] AS lacking WHERE lacking <> []
RETURN [version IN lacking | split(version, ':')[0]] AS names, collect(i.serial)
"""
_REPLACE = """
MATCH (i:Image {serial: $row})-[:DATA]->(d) SET i += $properties, d += $data, d.versions = $versions
WITH i UNWIND range(0, size($regions) - 1) AS n MATCH (r:Region {id: i.id + ':' + n}) SET r += $regions[n]
"""


def is_current(connection: Connection) -> bool:
    return are_current(graph.state(connection))


def are_current(state: graph.State) -> bool:
    return state.format == FORMAT and state.models == all_versions(state.settings)


def all_versions(settings: Settings) -> list[str]:
    """What `models` must be for this code to use the archive."""
    return registry.versions(settings) + registry.versions(settings, "volume")


def stale(connection: Connection, settings: Settings) -> dict[tuple[str, ...], list[int]]:
    """For each set of features that is missing or of another version, the rows of the images that need it."""
    return {tuple(names): rows for names, rows in connection.rows(_STALE, versions=registry.versions(settings))}


def mark_provisional(connection: Connection, rows: Sequence[int]) -> None:
    """Have these images' files read again by the upgrade or, if they are away, by the next add that finds them."""
    query = "UNWIND $rows AS row MATCH (i:Image {serial: row}) SET i.provisional = true"
    graph.write(connection, lambda transaction: transaction.run(query, rows=rows))


def count_provisional(connection: Connection) -> int:
    return connection.value("RETURN COUNT { (:Image {provisional: true}) }")


def replace(connection: Connection, computed: Mapping[int, Computed]) -> None:
    """Store features, by row, in place of those that the images have."""

    def work(transaction: graph.Transaction) -> None:
        for row, each in computed.items():
            regions = zip(*(values.tolist() for values in each.regions.values()), strict=True)
            transaction.run(
                _REPLACE,
                row=row,
                properties=each.properties,
                data=each.data | {name: arrays.pack(column) for name, column in each.columns.items()},
                versions=each.versions,
                regions=[dict(zip(each.regions, values, strict=True)) for values in regions],
            )
        transaction.rewrote(list(computed))

    graph.write(connection, work)


def record(connection: Connection, settings: Settings) -> bool:
    """Have searches use these settings and their features. Declines while an image lacks one of those."""

    def work(transaction: graph.Transaction) -> bool:
        if transaction.run(_STALE, versions=registry.versions(settings)):
            return False
        query = "MATCH (a:Archive) SET a.settings = $settings, a.models = $models"
        transaction.run(query, settings=settings.to_json(), models=all_versions(settings))
        return True

    return graph.write(connection, work)

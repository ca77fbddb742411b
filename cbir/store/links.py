from cbir.store.connection import Connection


def freshness(connection: Connection) -> str:
    return "none"

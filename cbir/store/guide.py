"""The style and the guide that the Neo4j Browser is given."""


def pages() -> dict[str, str]:
    return {}

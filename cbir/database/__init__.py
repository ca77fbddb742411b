"""The Neo4j server that belongs to an archive's folder."""

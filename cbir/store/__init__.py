"""The graph: its schema, and all the Cypher that reads and writes it."""

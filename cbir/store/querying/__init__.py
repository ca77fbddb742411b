"""Users' own conditions and Cypher."""

"""The graph and its regions as files for other programs."""

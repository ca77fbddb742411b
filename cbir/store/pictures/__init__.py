"""Images and their regions in the graph."""

"""One folder for each way to describe and compare images, and the registry of their features."""

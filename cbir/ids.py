"""What the ids of images and regions look like, as regular expressions."""

IMAGE = "[0-9a-f]{16}"
IMAGE_OR_REGION = f"({IMAGE})(?::([0-9]+))?"
"""Its groups are the image's id and, for a region, its number."""

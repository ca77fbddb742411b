"""The shipped files. Their hashes are part of the features' versions."""

from pathlib import Path

PROTOTYPES = Path(__file__).with_name("prototypes.npz")

"""The shipped files. Their hashes are part of the features' versions."""

from pathlib import Path

MODEL = Path(__file__).with_name("model.npz")

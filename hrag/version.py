"""The version of the distribution, hrag-cbir."""

__version__ = "0.1.0"

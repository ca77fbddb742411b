"""The version of the distribution, hrag-cbir."""

__version__ = "0.2.0"

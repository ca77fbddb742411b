"""Outlines in files: reading them onto an image's grid, and writing them on it. Modules load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

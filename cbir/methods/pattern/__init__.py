"""Patterns after Iakovidis et al.: windows, wavelet energies, EM, and the similarity of the clusters that result."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Files in, pictures and safe metadata out. A name's module is loaded when the name is first used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

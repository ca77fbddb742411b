from hrag.version import __version__ as __version__

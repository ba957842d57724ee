"""The daemon: measurement loop, laser safety, cases, journal and worker supervision."""

import lazy_loader

# The public names are in __init__.pyi and load on first use, which keeps commands quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

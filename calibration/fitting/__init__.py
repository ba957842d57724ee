"""Fits of a Raman axis, laser line and response, from files or live frames."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

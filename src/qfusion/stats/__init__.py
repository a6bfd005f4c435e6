"""Comparisons of two methods, the papers' own tests, and planning. Arrays in, no torch."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, so that `--help` needs no NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

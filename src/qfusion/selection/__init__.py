"""DG-QFS and its rivals, as scikit-learn transformers."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, since few programs need them all.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

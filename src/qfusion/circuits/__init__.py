"""PennyLane circuits as fast torch layers, and the controls that test what a circuit contributes."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, since GraphSelector must not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""What the papers share: the training loop, random streams, baselines, and the positive controls.

Start with `Protocol`, which says how to train, and with `train` and `predict`.
"""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, since a notebook needs only a few.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

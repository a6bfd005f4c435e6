"""Publishers' data sets, splits, and the search for near copies.

A loader gives `Cases`, and a split deals them into a `Fold` of training, validation and test cases.
"""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, since MedMNIST's package loads torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

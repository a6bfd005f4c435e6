"""Records, the plan and sweeps. Nothing here knows a paper."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, since papermill loads this as it starts.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""A Sphinx extension: sphinx-mathjax-offline, which omits to say that pages may be built in parallel."""

from importlib import import_module
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    import_module("sphinx-mathjax-offline").setup(app)
    return {"parallel_read_safe": True, "parallel_write_safe": True}

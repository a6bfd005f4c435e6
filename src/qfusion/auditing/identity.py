"""What must stay the same for saved fits to be reused. Seeds, controls and the margin may change."""

import hashlib
import inspect
from importlib import metadata
from types import CodeType
from typing import Any

import numpy as np
from torch import nn

from qfusion.auditing.arms import HYBRID
from qfusion.auditing.factory import all_seeded, circuits
from qfusion.auditing.fitting import Trial
from qfusion.auditing.probe import Probe
from qfusion.models.training import fingerprint, predict
from qfusion.readers.samples import Sample

_PLAIN = (bool, int, float, str, bytes, type(None))


def identify(sample: Sample, trial: Trial, probe: Probe) -> dict[str, Any]:
    """`trial` must be the same split whichever seeds are asked for."""
    settings = trial.settings
    options = ("folds", "metric", "learning_rates", "epochs", "batch_size", "patience", "device")
    identity: dict[str, Any] = {option: repr(getattr(settings, option)) for option in options}
    identity |= {
        "qfusion's version": metadata.version("qfusion"),
        "the data": sample.checksum(),
        "the preprocessing": {
            "steps": _digest(settings.preprocess),
            "result": trial.test.mean(axis=0, dtype=float).ravel()[:256].tolist(),
        },
        "the training function": _digest(settings.train),
        "the model": _network(trial, probe, HYBRID),
    }
    for name, baseline in settings.baselines.items():
        is_network = name in probe.outputs
        identity[f"the baseline {name!r}"] = _network(trial, probe, name) if is_network else _digest(baseline)
    return identity


def _network(trial: Trial, probe: Probe, name: str) -> dict[str, Any]:
    """Its code, and what it does: code alone misses changed weights and globals."""
    network = trial.network(name, probe)
    functions = [type(module).forward for module in network.modules()]
    functions += [layer.qnode.func for layer in circuits(network).values()]
    layers = [module for module in network.modules() if module not in circuits(network).values()]
    marks: dict[str, Any] = {"output": probe.outputs[name]}
    marks["code"] = _digest([*map(_bytecode, functions), *(layer.extra_repr() for layer in layers)])
    with all_seeded(0, "identity"):
        marks["predictions"] = predict(network, trial.training[0][:16]).ravel().tolist()
        protocol = trial.protocol(min(trial.settings.learning_rates))
        try:
            marks |= fingerprint(
                network, trial.training, protocol, seed=0, device=trial.settings.device, steps=2
            )
        except FloatingPointError:
            marks["loss"] = [np.nan]
    return marks


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_outline(value, set())).encode()).hexdigest()[:16]


def _outline(value: Any, seen: set[int]) -> Any:
    """A description with no memory address in it."""
    if isinstance(value, (*_PLAIN, np.generic, np.ufunc, slice, range, type)):
        return repr(value)
    if id(value) in seen:
        return "itself"
    seen = seen | {id(value)}
    if isinstance(value, list | tuple):
        return [_outline(item, seen) for item in value]
    if isinstance(value, dict):
        return [(repr(key), _outline(item, seen)) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if hasattr(value, "get_params"):
        return type(value).__qualname__, _outline(value.get_params(deep=False), seen)
    if hasattr(value, "func") and hasattr(value, "keywords"):  # functools.partial
        return _outline((value.func, value.args, value.keywords), seen)
    if inspect.isfunction(value):
        # Lists and dicts are passed over: a function often logs to one, which changes nothing.
        reached = inspect.getclosurevars(value)
        constants = sorted(
            (name, _outline(item, seen))
            for name, item in {**reached.globals, **reached.nonlocals}.items()
            if isinstance(item, _PLAIN) or (inspect.isfunction(item) and item.__module__ == value.__module__)
        )
        return _bytecode(value), constants, _outline((value.__defaults__, value.__kwdefaults__), seen)
    return type(value).__qualname__ + (repr(value) if isinstance(value, nn.Module) else "")


def _bytecode(function: Any) -> Any:
    code = getattr(function, "__code__", function)
    if not isinstance(code, CodeType):
        return type(function).__qualname__
    constants = [
        _bytecode(c)
        if isinstance(c, CodeType)
        else sorted(map(repr, c))
        if isinstance(c, frozenset)
        else repr(c)
        for c in code.co_consts
    ]
    return code.co_code, code.co_names, constants

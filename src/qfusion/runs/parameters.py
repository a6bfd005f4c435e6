"""A run's parameters: their types, and the identity and name they give the run."""

import ast
import contextlib
import hashlib
import json
import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping

Value = bool | int | float | str
Parameters = dict[str, Value]

TYPES: dict[str, type] = {"int": int, "float": float, "bool": bool, "str": str}
_EXPECTED = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


def check_parameter_names(names: Iterable[str], declared: Collection[str], notebook: str) -> None:
    for name in names:
        if name not in declared:
            raise ValueError(f"{notebook} has no parameter {name!r}. It has: {', '.join(declared)}.")


def check_value(name: str, value: object, kind: type) -> Value:
    """The value as its declared type. papermill hands over `true` as text and `1` as an int."""
    if kind is bool and isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if kind is float and type(value) is int:
        with contextlib.suppress(OverflowError):
            return float(value)
    is_finite = not isinstance(value, float) or math.isfinite(value)
    if isinstance(value, Value) and type(value) is kind and is_finite:
        return value
    raise ValueError(f"Parameter {name!r} must be {_EXPECTED[kind]} ({kind.__name__}), not {value!r}.")


def parse_value(name: str, value: object, kind: type) -> Value:
    """Like `check_value`, for the command line and for YAML, which reads `1e-3` as text."""
    if isinstance(value, str) and kind in (int, float):
        with contextlib.suppress(ValueError):
            value = kind(value)
    return check_value(name, value, kind)


def declared_types(statements: Iterable[ast.stmt]) -> dict[str, type | None]:
    """The names that a parameters cell assigns, each with its annotated type or None."""
    types: dict[str, type | None] = {}
    for statement in statements:
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation):
                if ast.unparse(annotation) not in TYPES:
                    raise ValueError(f"Parameter {name!r} must be declared as one of: {', '.join(TYPES)}.")
                types[name] = TYPES[ast.unparse(annotation)]
            case ast.Assign(targets):
                for node in (node for target in targets for node in ast.walk(target)):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        types.setdefault(node.id, None)
    return types


def parse_parameters_cell(cell: str, notebook: str) -> list[ast.stmt]:
    try:
        return ast.parse(cell).body
    except SyntaxError as error:
        raise ValueError(f"The parameters cell of {notebook} is not valid Python: {error}.") from error


def declared_defaults(cell: str, notebook: str) -> Parameters:
    """Read a parameters cell without running it."""
    defaults = {}
    for statement in parse_parameters_cell(cell, notebook):
        match statement:
            case ast.AnnAssign(ast.Name(name), ast.Name(kind), ast.expr() as value) if kind in TYPES:
                try:
                    default = ast.literal_eval(value)
                except ValueError as error:
                    raise ValueError(f"In {notebook}, the default of {name!r} must be a constant.") from error
                defaults[name] = check_value(name, default, TYPES[kind])
            case _:
                raise ValueError(
                    f"The parameters cell of {notebook} may hold only lines like `seed: int = 0`, "
                    f"of type {', '.join(TYPES)}; it has `{ast.unparse(statement)}`."
                )
    if type(defaults.get("seed")) is not int:
        raise ValueError(f"The parameters cell of {notebook} must declare `seed: int = 0`.")
    return defaults


def choose_arms(model: str, offered: Collection[str]) -> list[str]:
    """Read a notebook's `model` parameter.

    Parameters
    ----------
    model : str
        `all`, one arm, or several joined by `+`.
    offered : collection of str
        The names of the notebook's arms.

    Returns
    -------
    list of str
        The arms asked for, in the order of `offered`.
    """
    asked = offered if model == "all" else model.split("+")
    if unknown := [name for name in asked if name not in offered]:
        raise ValueError(
            f"Parameter 'model' cannot be {unknown[0]!r}. Choose from: all, {', '.join(offered)}."
        )
    return [name for name in offered if name in asked]


def gpu_of(parameters: Mapping[str, Value]) -> str | None:
    """The run's `device`, if it has one and that is a GPU."""
    device = str(parameters.get("device"))
    return device if device.partition(":")[0] == "cuda" else None


def identity(parameters: Mapping[str, Value]) -> Hashable:
    """Equal for two runs of a notebook exactly when they are the same run."""
    return frozenset(parameters.items())


def configuration(parameters: Mapping[str, Value]) -> Hashable:
    """Equal for runs that differ only in their seed."""
    return identity({**parameters, "seed": 0})


def run_name(parameters: Mapping[str, Value]) -> str:
    """A file name such as `wine-hybrid-seed3-5d41402abc4b`. The words help people; the hash decides."""
    digest = hashlib.sha256(json.dumps(dict(parameters), sort_keys=True).encode()).hexdigest()[:12]
    texts = [value for _, value in sorted(parameters.items()) if isinstance(value, str)]
    words = [text for text in texts if re.fullmatch(r"\w[\w+-]{0,29}", text, re.ASCII)]
    return "-".join([*words[:5], f"seed{parameters['seed']}", digest])

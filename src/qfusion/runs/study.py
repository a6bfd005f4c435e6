"""Where a study keeps its notebooks and its records, and its plan as written."""

import os
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from qfusion.runs.parameters import Parameters, Value

NOTEBOOKS = Path("notebooks")
PLAN = NOTEBOOKS / "plan.yml"
SPOT_CHECKS = NOTEBOOKS / "verify.yml"
RECORDS = Path("book/results")
PUBLISHED = Path("book/runs")
TRIALS = Path("results")
RERUN_VARIABLE = "QFUSION_RERUN"

# The repository's root when the package is installed with `pip install -e`.
CHECKOUT = Path(__file__).resolve().parents[3]

# The keys of the plan, with their types. A follow-up's rules replace its notebook's.
RULES = {"metric": str | dict, "margin": float | int, "deciding": list | dict, "explaining": list | dict}
_SHARED_KEYS = RULES | {"design": str, "planted": str, "planted_on": str, "constants": dict, "runs": list}
_NOTEBOOK_KEYS = _SHARED_KEYS | {"defaults": dict, "follow_ups": dict}
_FOLLOW_UP_KEYS = _SHARED_KEYS | {"about": str, "on_request": bool}

# A page of the book reads the plan and the claims dozens of times.
_parse_yaml = lru_cache(maxsize=32)(yaml.safe_load)


def nearest_study() -> Path | None:
    """Like `find_study`, for callers that can do without a study."""
    here = Path.cwd()
    return next((root for root in (here, *here.parents, CHECKOUT) if (root / PLAN).is_file()), None)


def find_study() -> Path:
    """Find the study that this program runs in.

    Returns
    -------
    Path
        The nearest folder, at or above the working directory, that has `notebooks/plan.yml`. Failing that,
        the checkout of an editable install.
    """
    study = nearest_study()
    if study is None:
        raise FileNotFoundError(f"No study here: neither {Path.cwd()} nor a folder above it has {PLAN}.")
    return study


def read_plan(study: Path | None = None) -> dict[str, dict[str, Any]]:
    """Read `notebooks/plan.yml`.

    Parameters
    ----------
    study : Path, optional
        The study's folder. By default, the nearest.

    Returns
    -------
    dict
        Each notebook's section by the notebook's name, as written. An unknown key raises ValueError.
    """
    plan = read_sections((study or find_study()) / PLAN)
    for notebook, section in plan.items():
        check_keys(section, _NOTEBOOK_KEYS, f"{PLAN}, {notebook}")
        for name, follow_up in section.get("follow_ups", {}).items():
            check_keys(follow_up, _FOLLOW_UP_KEYS, f"{PLAN}, {notebook}'s follow-up {name}", "runs")
    return plan


def check_keys(section: object, types: Mapping[str, Any], where: str, *required: str) -> None:
    """Refuse a key that is unknown, absent or of the wrong type, since a slip could move a verdict unseen."""
    if not isinstance(section, dict) or not all(key in section for key in required):
        raise ValueError(f"{where} must be a section with the keys {', '.join(required or types)}.")
    for key, value in section.items():
        if key not in types:
            raise ValueError(f"{where} has the unknown key {key!r}. Choose from: {', '.join(types)}.")
        if not isinstance(value, types[key]):
            kind = getattr(types[key], "__name__", types[key])
            raise ValueError(f"{where}: `{key}` must be a {kind}, not {value!r}.")


def read_yaml(path: Path) -> Any:
    """The content of a YAML file, which the caller may change."""
    try:
        return deepcopy(_parse_yaml(path.read_text(encoding="utf-8")))
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from error


def read_sections(path: Path, kind: type = dict) -> dict[str, Any]:
    """Read a YAML file that has a section of this kind for each notebook."""
    sections = read_yaml(path) or {}
    if not isinstance(sections, dict) or not all(isinstance(each, kind) for each in sections.values()):
        raise ValueError(f"{path.name} must map each notebook's name to a {kind.__name__}.")
    return sections


def planned_defaults(study: Path, notebook: str) -> Parameters:
    """The plan's `defaults` for a notebook, which no edit of its first cell can move. May be empty."""
    # Not `read_plan`, so that a slip elsewhere in the plan stops no notebook, and hides no record.
    defaults = read_sections(study / PLAN).get(notebook, {}).get("defaults")
    if defaults is None:
        return {}
    if not isinstance(defaults, dict) or not all(isinstance(value, Value) for value in defaults.values()):
        raise ValueError(f"In {PLAN}, `defaults` of {notebook} must give each parameter one value.")
    return {"seed": 0} | defaults


def trial_folder(study: Path | None) -> Path:
    """Where runs outside the plan are recorded, so that they never touch the book's records."""
    if folder := os.environ.get("QFUSION_RESULTS"):
        return Path(folder).expanduser().resolve()
    return (study or Path.cwd()) / TRIALS


def study_owning(folder: Path) -> Path | None:
    """The study whose book is built from this folder of records, if there is one."""
    root = folder.parent.parent
    return root if folder == root / RECORDS and (root / PLAN).is_file() else None

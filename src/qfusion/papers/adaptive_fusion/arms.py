"""Which models a run of adaptive fusion trains: the paper's, and our controls beside them."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from qfusion.papers.adaptive_fusion.branches import CLASSICAL_FEATURES
from qfusion.papers.adaptive_fusion.model import FUSIONS
from qfusion.runs import choose_arms

CIRCUITS = ("fixed", "trainable")
BASELINES = ("majority", "nearest_neighbour", "logistic", "svm")


class Pairing(NamedTuple):
    """A fused model: its classical branch, its second branch and its fusion."""

    classical: str
    second: str
    fusion: str

    @property
    def name(self) -> str:
        return "_".join(self)

    @property
    def deciding_controls(self) -> list["Pairing"]:
        """The same fusion with a convolution in the circuit's place, and with zeros there."""
        return [self._replace(second=f"{self.second}_conv"), self._replace(second="zero")]

    @property
    def controls(self) -> list["Pairing"]:
        """The same fusion with each of our controls in the circuit's place."""
        others = ["patches", f"{self.second}_no_cnot", f"{self.second}_waves"]
        if self.second == "trainable":
            others.append("frozen")
        return self.deciding_controls + [self._replace(second=second) for second in others]


# The models whose scores the paper's abstract reports. For BUS-UCLM it names no classical branch.
REPORTED = {
    "breastmnist": [Pairing("resnet", "fixed", "tshf")],
    "bus_uclm": [Pairing("resnet", "trainable", "shf"), Pairing("shallow", "trainable", "shf")],
    "inbreast": [Pairing("resnet", "fixed", "shf")],
}


@dataclass(frozen=True)
class Arms:
    """What one run trains.

    Attributes
    ----------
    branches : list of str
        The branches that are trained alone, because they were asked for or because a fusion starts from them.
    longer : dict of str to str
        Arms that train a classical branch for as many more epochs as a fusion has, each with that branch.
    fused : dict of str to Pairing
        The fused models, by name.
    baselines : list of str
        Plain classifiers on the pixels.
    reported : list of Pairing
        The model that the paper reports for this data set, and then any other reading of it.
    """

    branches: list[str]
    longer: dict[str, str]
    fused: dict[str, Pairing]
    baselines: list[str]
    reported: list[Pairing]


def select_arms(model: str, dataset: str) -> Arms:
    """The arms that a notebook's parameters ask for.

    Parameters
    ----------
    model : str
        "all", or names joined by "+". "headline" stands for the reported models with all their controls.
        The positive controls start from trained branches: "planted" and "teacher" stand for the reported
        models' branches.
    dataset : str
        A user's own data set gets the model that the paper reports for INbreast.

    Returns
    -------
    Arms
    """
    reported = REPORTED.get(dataset, REPORTED["inbreast"])
    pairings = [Pairing(*parts) for parts in product(CLASSICAL_FEATURES, CIRCUITS, FUSIONS)]
    pairings += [control for pairing in reported for control in pairing.controls]
    fused = {pairing.name: pairing for pairing in pairings}
    longer = {f"{branch}_longer": branch for branch in CLASSICAL_FEATURES}
    alone = [*CLASSICAL_FEATURES, *CIRCUITS]

    if model in ("planted", "teacher"):
        branches = {branch for pairing in reported for branch in (pairing.classical, pairing.second)}
        return Arms(sorted(branches), {}, {}, [], reported)
    chosen = set(choose_arms(model, ["headline", *alone, *longer, *fused, *BASELINES]))
    if "headline" in chosen:
        chosen.update(BASELINES)
        for pairing in reported:
            chosen.update([pairing.name, f"{pairing.classical}_longer"])
            chosen.update(control.name for control in pairing.controls)

    fused = {name: pairing for name, pairing in fused.items() if name in chosen}
    longer = {name: branch for name, branch in longer.items() if name in chosen}
    branches = chosen.intersection(alone).union(longer.values())
    for pairing in fused.values():
        branches.update([pairing.classical, pairing.second])
    return Arms(sorted(branches), longer, fused, [name for name in BASELINES if name in chosen], reported)

"""Would a network use its circuit? In the circuit's place we put a branch that knows some of the answers.

The branch tells the true label of a share of the cases, test cases too, and nothing about the others. That is
a leak on purpose, so the names of these models start with `planted_`, and they never join a real result.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.stats import zscore
from torch import Tensor, nn

from qfusion.data.cases import Cases
from qfusion.data.splits import Fold
from qfusion.models.protocol import Protocol
from qfusion.models.readouts import circuit_readouts
from qfusion.models.setups import Setup
from qfusion.models.streams import stream

SHARES = (0, 10, 30, 100)  # of the cases, in per cent
_UNTOLD = -1  # picks the last row of a code book


def planted_name(hybrid: str, share: int) -> str:
    """The name by which the book finds a planted model in the records."""
    return f"planted_{share}_{hybrid}"


def told_labels(cases: Cases, share: int, *, seed: int) -> np.ndarray:
    """Each case's label, or −1 if it is not told. Its id decides, so a larger share only adds cases."""
    lots = np.array([stream(seed, f"planted {case}").random() for case in cases.ids])
    return np.where(100 * lots < share, cases.y, _UNTOLD)


def code_book(spread: np.ndarray, classes: int, generator: np.random.Generator) -> np.ndarray:
    """A random pattern for each class, and a last row of zeros, to be indexed by `told_labels`.

    Parameters
    ----------
    spread : ndarray of any shape
        The standard deviation of each real readout. The classes' patterns get the same, and a mean of 0.
    classes : int
    generator : numpy.random.Generator
        Draws the patterns.

    Returns
    -------
    ndarray of shape (classes + 1, *spread.shape)
    """
    patterns = zscore(generator.normal(size=(classes, *spread.shape))) * spread
    return np.concatenate([patterns, np.zeros((1, *spread.shape))]).astype(np.float32)


class PlantedBranch(nn.Module):
    """Adds the pattern of a told label to a constant, or to the output of a stand-in."""

    codes: Tensor

    def __init__(self, codes: np.ndarray, stand_in: nn.Module | None, limits: tuple[float, float]) -> None:
        super().__init__()
        self.register_buffer("codes", torch.from_numpy(codes))
        self.stand_in, self.limits = stand_in, limits
        self.told = torch.zeros(0, dtype=torch.long)  # set anew for each batch

    def forward(self, inputs: Tensor) -> Tensor:
        readouts = self.codes[self.told]
        if self.stand_in is not None:
            readouts = readouts + self.stand_in(inputs)
        return readouts.clamp(*self.limits)


def planted_setups(
    hybrid: Setup,
    *,
    seed: int,
    shares: Iterable[int] = SHARES,
    spreads: Mapping[str, float] | None = None,
    on_top_of: nn.Module | None = None,
    limits: tuple[float, float] = (-1, 1),
) -> list[Setup]:
    """The hybrid with a planted branch in each circuit's place, once for each share.

    For a case that is not told, the branch gives the mean of the circuit's readouts on the training cases.

    Parameters
    ----------
    hybrid : Setup
        The real model, as its training would start. All that is not a circuit stays as it is.
    seed : int
        Draws the patterns and the cases that are told.
    shares : iterable of int
        The percentages of cases that are told.
    spreads : mapping of str to float, optional
        By a circuit's name, the standard deviation of its readouts, if training changes that much. By
        default, each readout's own on the training cases.
    on_top_of : torch.nn.Module, optional
        For a design in which the circuit is the only path: the same network with a classical replacement
        under each circuit's name. The pattern is then added to the replacement's output.
    limits : pair of float
        The range of a readout.

    Returns
    -------
    list of Setup
        Their inputs have one more column, or channel, which only the planted branches see.
    """
    training = hybrid.split.training
    network = deepcopy(hybrid.network if on_top_of is None else on_top_of)
    for name, readouts in circuit_readouts(hybrid.network, training.x).items():
        spread = readouts.std(axis=0) if spreads is None else np.full(readouts.shape[1:], spreads[name])
        codes = code_book(spread, int(training.y.max()) + 1, stream(seed, f"planted codes {name}"))
        if on_top_of is None:
            branch = PlantedBranch(codes + readouts.mean(axis=0), None, limits)
        else:
            branch = PlantedBranch(codes, network.get_submodule(name), limits)
        network.set_submodule(name, branch)
    network.register_forward_pre_hook(_pass_told_labels_to_branches)

    protocol: Protocol = hybrid.protocol
    if protocol.augment:
        protocol = replace(protocol, augment=partial(_augment_all_but_told_labels, protocol.augment))
    setups = []
    for share in shares:
        split = Fold(*(_with_told_labels(cases, share, seed) for cases in hybrid.split))
        setups.append(Setup(planted_name(hybrid.name, share), network, split, protocol))
    return setups


def _with_told_labels(cases: Cases, share: int, seed: int) -> Cases:
    extra = np.empty_like(cases.x[:, :1])
    extra.T[...] = told_labels(cases, share, seed=seed)
    return replace(cases, x=np.concatenate([cases.x, extra], axis=1))


def _pass_told_labels_to_branches(network: nn.Module, arguments: tuple[Tensor]) -> Tensor:
    [inputs] = arguments
    told = inputs[:, -1].reshape(len(inputs), -1)[:, 0].long()
    for part in network.modules():
        if isinstance(part, PlantedBranch):
            part.told = told
    return inputs[:, :-1].contiguous()


def _augment_all_but_told_labels(augment: Callable, inputs: Tensor, generator: np.random.Generator) -> Tensor:
    return torch.cat([augment(inputs[:, :-1], generator), inputs[:, -1:]], dim=1)

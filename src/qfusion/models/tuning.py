"""A search for the learning rate that does not stop at the edge of its grid."""

from dataclasses import replace
from typing import NamedTuple

from torch import nn

from qfusion.models.setups import Setup
from qfusion.models.training import Fit, train

FACTOR = 10**0.5  # between neighbouring rates
MOST_RATE_STEPS = 6  # from the first rate, which is a thousandfold either way


class TunedRate(NamedTuple):
    """The setup at its chosen rate, its fit there, and the lowest validation loss at each rate tried."""

    setup: Setup
    fit: Fit
    losses: dict[float, float]

    @property
    def network(self) -> nn.Module:
        """The trained network, at its checkpoint."""
        return self.fit.best

    @property
    def details(self) -> dict[str, float]:
        """What a record needs to show that the rate had worse ones on both sides, and that training ended."""
        return {
            "learning_rate": self.setup.protocol.learning_rate,
            "lowest_rate": min(self.losses),
            "highest_rate": max(self.losses),
            "epoch": self.fit.best_epoch,
            "epochs_run": len(self.fit.history),
            "validation_loss": min(self.losses.values()),
        }


def tune_rate(setup: Setup, *, seed: int, reach: int = 1) -> TunedRate:
    """Find the rate with the lowest validation loss.

    The search begins at the protocol's rate, and goes on until the best rate has worse ones on both sides.

    Parameters
    ----------
    setup : Setup
        Its test cases are not looked at.
    seed : int
        Draws the batch order, which is the same at every rate.
    reach : int
        How many worse rates must be tried on each side of the best.

    Returns
    -------
    TunedRate
    """

    def at(step: int) -> Setup:
        rate = setup.protocol.learning_rate * FACTOR**step
        return setup._replace(protocol=replace(setup.protocol, learning_rate=rate))

    def lowest_loss(step: int) -> float:
        return fits[step].history.validation_loss.min()

    examples = setup.split.training.examples, setup.split.validation.examples
    fits: dict[int, Fit] = {}
    allowed, best = set(range(-MOST_RATE_STEPS, MOST_RATE_STEPS + 1)), 0
    while untried := allowed.intersection(range(best - reach, best + reach + 1)) - fits.keys():
        for step in sorted(untried):
            fits[step] = train(setup.network, *examples, at(step).protocol, seed=seed, progress=False)
        best = min(fits, key=lowest_loss)
    losses = {at(step).protocol.learning_rate: lowest_loss(step) for step in sorted(fits)}
    return TunedRate(at(best), fits[best], losses)

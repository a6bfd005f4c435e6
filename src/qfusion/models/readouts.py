"""What a network's circuits put out."""

from collections import defaultdict
from copy import deepcopy

import numpy as np
from torch import Tensor, nn

from qfusion.circuits import find_circuits
from qfusion.models.training import predict


def circuit_readouts(network: nn.Module, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Each circuit's readouts in evaluation mode, shaped (cases, ...), by the circuit's name."""
    network = deepcopy(network).cpu()  # Its parts may come from several devices.
    names = {layer: name for name, layer in find_circuits(network).items()}
    if not names:
        raise ValueError(f"This {type(network).__name__} holds no circuit.")
    batches = defaultdict(list)

    def note(layer: nn.Module, _: object, readouts: Tensor) -> None:
        batches[names[layer]].append(readouts.numpy())

    for layer in names:
        layer.register_forward_hook(note)
    predict(network, inputs)
    return {name: np.concatenate(parts) for name, parts in batches.items()}

"""Controls for a circuit. Each returns a new module and leaves the layer that it is given alone."""

import copy
import dataclasses
import numbers
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qfusion.circuits._simulator.circuit import Circuit
from qfusion.circuits._simulator.edits import split_entanglers
from qfusion.circuits.layer import CircuitLayer, initial_weight
from qfusion.circuits.noise import Hardware
from qfusion.circuits.stand_ins import ConstantLayer, layer_boundary, similar_size_layer


def _copy(layer: CircuitLayer) -> CircuitLayer:
    if not isinstance(layer, CircuitLayer):
        raise TypeError(f"Expected a CircuitLayer, not {type(layer).__name__}: see from_torch_layer.")
    # The QNode is shared: if its function is a method, a deep copy would take the whole model along.
    return copy.deepcopy(layer, {id(layer.qnode): layer.qnode})


def without_entanglers(layer: CircuitLayer) -> CircuitLayer:
    """Drop the entangling gates, inside templates too, but not from state preparation.

    Parameters
    ----------
    layer
        The circuit. `entangler_report` says what it will lose.

    Returns
    -------
    CircuitLayer
        A copy, which starts from the same weights.
    """
    control = _copy(layer)
    control.circuit = control.circuit.edited(entanglers=False)
    return control


class EntanglerReport(NamedTuple):
    gates_removed: int
    # Inputs that reach a readout only through those gates. If there are any, the control removes data too.
    # None if that can't be told, because no output has a gradient in any input.
    inputs_cut_off: tuple[int, ...] | None


def entangler_report(layer: CircuitLayer, inputs: Tensor) -> EntanglerReport:
    """What `without_entanglers` takes from this layer, given before or after.

    Parameters
    ----------
    layer
        The circuit, with or without its entanglers.
    inputs
        Any sample of its inputs, (..., features).

    Returns
    -------
    EntanglerReport
        `gates_removed`, and `inputs_cut_off`: the features that reach a readout only through those gates.
    """
    rows, weights = layer.arguments(inputs)
    whole, stripped = layer.circuit.edited(entanglers=True), layer.circuit.edited(entanglers=False)
    removed = len(split_entanglers(whole.sample_tape(rows, weights).operations)[1])
    # Generic inputs and weights, since a gradient can vanish by chance at the caller's.
    probe = whole.plan(rows, weights).convention

    @torch.enable_grad()
    def reached(circuit: Circuit) -> Tensor:
        samples = probe.rows.clone().requires_grad_()
        columns, _ = circuit.run(samples, probe.weights)
        mixture = torch.randn(columns.shape, generator=torch.Generator().manual_seed(0)).to(columns)
        if columns.requires_grad:
            (columns * mixture).sum().real.backward(inputs=[samples])
        gradient = torch.zeros_like(samples) if samples.grad is None else samples.grad
        return gradient.abs().amax(dim=0) > 1e-5

    before = reached(whole)
    cut_off = (before & ~reached(stripped)).nonzero().flatten().tolist()
    return EntanglerReport(removed, tuple(cut_off) if before.any() else None)


def frozen(layer: CircuitLayer) -> CircuitLayer:
    """Keep the angles as they are. Gradients still pass through to the inputs.

    Parameters
    ----------
    layer
        The circuit.

    Returns
    -------
    CircuitLayer
        A copy whose weights do not train.
    """
    return _copy(layer).requires_grad_(False)


def redrawn(layer: CircuitLayer, seed: int) -> CircuitLayer:
    """Draw new angles by the layer's `init_method`; uniformly on [0, 2π] where that was a fixed tensor.

    Parameters
    ----------
    layer
        The circuit.
    seed
        Fixes the draw. torch's global generator is left where it was.

    Returns
    -------
    CircuitLayer
        A copy with the new angles.
    """
    control = _copy(layer)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for name, weight in control.qnode_weights.items():
            method = layer.init_method[name] if isinstance(layer.init_method, Mapping) else layer.init_method
            weight.copy_(initial_weight(None if isinstance(method, Tensor) else method, name, weight.shape))
    return control


def classical_replacement(layer: CircuitLayer, inputs: Tensor) -> nn.Module:
    """A bounded nonlinear layer with the same inputs and outputs and a similar number of weights.

    It works at the scale of the circuit's gates and readouts, so a fixed shift or scale has the same effect
    on it inside the QNode as outside.

    Parameters
    ----------
    layer
        The circuit.
    inputs
        A sample of its training inputs, (..., features), on which the replacement is centred.

    Returns
    -------
    torch.nn.Module
        Its initial weights come from torch's global generator, like those of any torch layer.
    """
    return similar_size_layer(layer_boundary(_copy(layer), inputs)).train(layer.training)


def held_at_mean(layer: CircuitLayer, inputs: Tensor) -> nn.Module:
    """Give every sample the layer's mean output over `inputs`.

    Parameters
    ----------
    layer
        The circuit.
    inputs
        Its training inputs, (..., features).

    Returns
    -------
    torch.nn.Module
        A constant, with the circuit's shapes in and out.
    """
    with torch.no_grad():
        columns, output = _copy(layer).columns(inputs)
    if not len(columns):
        raise ValueError("There are no inputs to take the mean over.")
    return ConstantLayer(columns.mean(dim=0), output).train(layer.training)


def with_shots(layer: CircuitLayer, shots: int, seed: int) -> CircuitLayer:
    """Estimate the outputs from `shots` runs in each measurement basis. Each call draws new shots.

    Parameters
    ----------
    layer
        The circuit.
    shots
        The number of runs.
    seed
        Fixes the sequence of draws.

    Returns
    -------
    CircuitLayer
        A copy for evaluation: its outputs have no gradient.
    """
    if not isinstance(shots, numbers.Integral) or shots < 1:
        raise ValueError(f"shots must be a whole number of at least 1, not {shots!r}.")
    control = _copy(layer)
    generator = np.random.default_rng(seed)
    control.hardware = dataclasses.replace(control.hardware or Hardware(), shots=shots, generator=generator)
    return control


def with_noise(layer: CircuitLayer, *, depolarising: float = 0.0, readout: float = 0.0) -> CircuitLayer:
    """Add noise, exactly rather than by sampling.

    Parameters
    ----------
    layer
        The circuit.
    depolarising
        After every gate, each of its wires suffers X, Y or Z with this probability in all.
    readout
        Each measured bit is flipped with this probability.

    Returns
    -------
    CircuitLayer
        A noisy copy.
    """
    for name, probability in (("depolarising", depolarising), ("readout", readout)):
        if not 0 <= probability <= 1:
            raise ValueError(f"{name} is a probability, so it must lie in [0, 1], not {probability!r}.")
    control = _copy(layer)
    hardware = control.hardware or Hardware()
    control.hardware = dataclasses.replace(hardware, depolarising=float(depolarising), readout=float(readout))
    return control

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from qfusion.models.augmentation import Augmentation
from qfusion.models.hardware import use_hardware
from qfusion.models.streams import Dropout, seeded
from qfusion.models.training import Protocol, fingerprint, predict, train
from qfusion.papers.multicircuit_fusion.model import MultiCircuitNet

PROTOCOL = Protocol(epochs=3, batch_size=8, learning_rate=0.05, weight_decay=0.01, patience=3)
IMAGE_PROTOCOL = replace(
    PROTOCOL, epochs=2, learning_rate=0.002, one_cycle=True, drop_last=True, augment=Augmentation(degrees=15)
)


def examples(count, *shape, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (count, *shape)).astype(np.float32)
    return x, (x.reshape(count, -1)[:, 0] > 0).astype(np.int64)


def linear():
    with seeded(0, "test"):
        return nn.Linear(3, 2)


def fit(model, protocol=PROTOCOL, *, seed=0, shape=(3,), validation=None):
    validation = validation or examples(20, *shape, seed=1)
    return train(model, examples(20, *shape), validation, protocol, seed=seed, progress=False)


def test_equals_a_loop_written_with_torch_alone():
    protocol = replace(
        PROTOCOL, epochs=10, patience=10, batch_size=20, one_cycle=True, label_smoothing=0.1, clip_norm=0.1
    )
    model = linear()
    x, y = map(torch.as_tensor, examples(20, 3))
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.05, total_steps=10)
    losses = []
    for _ in range(10):
        optimiser.zero_grad()
        loss = nn.CrossEntropyLoss(label_smoothing=0.1)(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    ours = fit(linear(), protocol)
    torch.testing.assert_close(ours.last.state_dict(), model.state_dict())
    np.testing.assert_allclose(ours.history.training_loss, losses, rtol=1e-5)
    np.testing.assert_allclose(
        fingerprint(linear(), examples(20, 3), protocol, seed=0)["loss"], losses[:4], rtol=1e-5
    )


def test_a_run_repeats_exactly_and_another_seed_differs():
    def run(seed):
        torch.rand(1)  # Whatever else the process has drawn must not matter.
        trained = fit(MultiCircuitNet("hybrid", seed=seed), IMAGE_PROTOCOL, seed=seed, shape=(1, 28, 28))
        return predict(trained.last, examples(8, 1, 28, 28, seed=2)[0])

    first = run(0)
    assert np.array_equal(first, run(0))
    assert not np.array_equal(first, run(1))


def test_arms_of_a_seed_see_the_same_augmented_batches():
    def batches(arm, seed):
        seen, net = [], MultiCircuitNet(arm, seed=seed)
        net.register_forward_pre_hook(lambda module, x: seen.append(x[0]) if module.training else None)
        fit(net, IMAGE_PROTOCOL, seed=seed, shape=(1, 28, 28))
        return torch.stack(seen)

    hybrid = batches("hybrid", 0)
    assert hybrid.shape[:2] == (4, 8)  # Two epochs, with the four left-over cases dropped from each.
    assert torch.equal(hybrid, batches("twin", 0))
    assert not torch.equal(hybrid, batches("twin", 1))


@pytest.mark.parametrize("monitor", ["loss", "accuracy"])
def test_stops_patience_epochs_after_the_first_best_epoch_and_keeps_it(monitor):
    x, y = examples(20, 3, seed=1)
    trained = fit(linear(), replace(PROTOCOL, epochs=60, monitor=monitor), validation=(x, 1 - y))
    history = trained.history
    best = history.validation_loss.idxmin() if monitor == "loss" else history.validation_accuracy.idxmax()
    assert trained.best_epoch == best == len(history) - 3
    for model, epoch in ((trained.best, best), (trained.last, len(history))):
        loss = -np.log(predict(model, x)[np.arange(20), 1 - y]).mean()
        assert loss == pytest.approx(history.validation_loss[epoch], rel=1e-5)


def test_a_non_finite_loss_names_its_step():
    calls = iter(range(1, 100))
    model = linear()
    model.register_forward_hook(
        lambda module, _, y: y * torch.nan if module.training and next(calls) == 5 else y
    )
    with pytest.raises(FloatingPointError, match="loss is nan at step 2 of epoch 2"):
        fit(model)


def test_the_callers_model_is_left_untrained():
    model = linear()
    before = deepcopy(model.state_dict())
    fit(model)
    fingerprint(model, examples(20, 3), PROTOCOL, seed=0)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_dropout_drops_at_its_rate_and_keeps_the_mean():
    with seeded(0, "test"):
        layer = Dropout(0.3)
    dropped = layer(torch.ones(100_000))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert layer.eval()(torch.ones(9)).tolist() == [1] * 9


def test_bad_settings_are_refused_with_the_reason():
    with pytest.raises(ValueError, match="epochs must be above 0"):
        replace(PROTOCOL, epochs=0)
    with pytest.raises(ValueError, match="do not fill one batch"):
        fit(linear(), replace(PROTOCOL, batch_size=21, drop_last=True))
    with pytest.raises(ValueError, match="Choose from: cpu, cuda"):
        use_hardware(device="gpu", threads=1)


def test_balanced_sampling_draws_each_class_as_often():
    labels = np.repeat([0, 1], [3600, 400])
    rows = replace(PROTOCOL, balanced_sampling=True).draw_epoch(labels, np.random.default_rng(0))
    assert len(rows) == 4000 and labels[rows].mean() == pytest.approx(0.5, abs=0.03)


def test_adagrad_halves_its_rate_after_stale_epochs():
    # With the labels reversed in validation, every epoch after the first is stale.
    x, y = examples(20, 3)
    options = {"optimiser": "adagrad", "halve_after": 2, "weight_decay": 0, "clip_norm": None}
    protocol = replace(PROTOCOL, epochs=9, patience=5, batch_size=20, **options)
    model = linear()
    optimiser = torch.optim.Adagrad(model.parameters(), initial_accumulator_value=0.1, eps=1e-7)
    for rate in (0.05, 0.05, 0.05, 0.025, 0.025, 0.0125):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.as_tensor(x)), torch.as_tensor(y)).backward()
        optimiser.step()
    torch.testing.assert_close(fit(linear(), protocol, validation=(x, 1 - y)).last.weight, model.weight)


def test_auc_breaks_ties_in_accuracy():
    protocol = replace(PROTOCOL, epochs=12, patience=12, monitor="accuracy_then_auc")
    found = fit(linear(), protocol, validation=(validation := examples(30, 3, seed=2)))
    ranked = found.history.sort_values(
        ["validation_accuracy", "validation_auc"], ascending=False, kind="stable"
    )
    assert found.best_epoch == ranked.index[0]
    expected = roc_auc_score(validation[1], predict(found.best, validation[0])[:, 1])
    assert ranked.validation_auc.iloc[0] == pytest.approx(expected)


def test_a_seeded_block_seeds_the_gpus_and_puts_them_back(monkeypatch):
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, gpu: states.update({gpu: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.update({0: seed, 1: seed}))
    with seeded(3, "training"):
        assert states == dict.fromkeys((0, 1), torch.initial_seed())
    assert states == {0: "first", 1: "second"}


def weights_after(steps, take_step):
    """Those of `linear()` after steps on all of the 20 examples. `take_step` gets the model and the epoch."""
    model, (x, y) = linear(), map(torch.as_tensor, examples(20, 3))
    for epoch in range(1, steps + 1):
        model.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        take_step(model, epoch)
    return model.weight.detach()


WHOLE_BATCHES = replace(PROTOCOL, epochs=7, patience=7, batch_size=20, weight_decay=0, clip_norm=None)


def test_adam_without_moments_equals_a_new_adam_at_every_step_and_the_rate_falls_on_time():
    rates = [0.05, 0.05, 0.005, 0.005, 0.005, 0.0005, 0.0005]
    expected = weights_after(
        7, lambda net, epoch: torch.optim.Adam(net.parameters(), rates[epoch - 1]).step()
    )
    protocol = replace(WHOLE_BATCHES, optimiser="adam_without_moments", tenfold_cut_every=3)
    torch.testing.assert_close(fit(linear(), protocol).last.weight, expected)


def test_nesterov_follows_its_formula():
    velocities = {}

    @torch.no_grad()
    def take_step(net, _):
        for name, weight in net.named_parameters():
            velocities[name] = 0.9 * velocities.get(name, 0) + weight.grad
            weight -= 0.05 * (weight.grad + 0.9 * velocities[name])

    trained = fit(linear(), replace(WHOLE_BATCHES, optimiser="nesterov")).last
    torch.testing.assert_close(trained.weight, weights_after(7, take_step))

import pytest
import torch
from torch import nn

from qfusion.models.layers import count_weights
from qfusion.papers.multiview_fusion.attention import AttentionPool
from qfusion.papers.multiview_fusion.table_arms import ARMS, make_network

VIEWS = torch.randn(5, 13 + 9, generator=torch.Generator().manual_seed(0))


def network(name, experiment="matched", features=13):
    return make_network(experiment, name, seed=0, features=features, classes=3)


def test_pooling_is_torchs_attention_with_one_query():
    torch.manual_seed(0)
    pool, reference = AttentionPool(16), nn.MultiheadAttention(16, 4, batch_first=True)
    reference.in_proj_weight.data = torch.cat([pool.query.weight, pool.key_and_value.weight])
    reference.in_proj_bias.data = torch.cat([pool.query.bias, pool.key_and_value.bias])
    reference.out_proj = pool.projection
    tokens, visible = torch.randn(6, 7, 16), (torch.rand(6, 7) < 0.6) | (torch.arange(7) == 0)
    pooled = reference(tokens[:, :1], tokens, tokens, key_padding_mask=~visible)[0]
    summary = pool.norm(tokens[:, 0] + pooled[:, 0])
    torch.testing.assert_close(pool(tokens, visible), summary + pool.feed_forward(summary))


@pytest.mark.parametrize(("name", "depends"), [("q_mask", False), ("att_cq", True)])
def test_only_q_mask_is_blind_to_the_circuit_and_its_inputs(name, depends):
    net, views = network(name), VIEWS.clone().requires_grad_()
    before = net(views)
    before.sum().backward()
    assert views.grad[:, -9:].any() == depends
    net.reader.weights.data += 1
    assert torch.equal(net(views), before) != depends


@pytest.mark.parametrize("features", [13, 30, 64])
def test_table_4s_arms_have_the_same_size_within_five_percent(features):
    sizes = {name: count_weights(network(name, features=features)) for name in ARMS["matched"]}
    assert all(size == pytest.approx(sizes["att_cq"], rel=0.05) for size in sizes.values())
    assert sizes["att_cq"] - sizes["att_sine_cosine"] == 81


@pytest.mark.parametrize(
    ("experiment", "hybrid", "control"),
    [("matched", "att_cq", "att_c"), ("matched", "concat_cq", "concat_c"), ("stages", "latent", "latent_c")],
)
def test_a_hybrid_and_its_replacement_differ_only_in_the_reader(experiment, hybrid, control):
    a, b = network(hybrid, experiment), network(control, experiment)
    assert not torch.allclose(a(VIEWS), b(VIEWS))
    a.reader = b.reader
    assert torch.equal(a(VIEWS), b(VIEWS))


def test_each_route_becomes_the_classical_network_when_its_quantum_view_is_shut():
    early, latent, late = (network(name, "stages") for name in ("early", "latent", "late"))
    nn.init.zeros_(early.quantum.weight)
    for net in (latent, late):
        nn.init.constant_(net.gate, -50)
    for net in (early, latent, late):
        torch.testing.assert_close(net(VIEWS), network("classical", "stages")(VIEWS))

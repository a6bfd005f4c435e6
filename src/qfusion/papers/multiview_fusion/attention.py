"""The pooling block of Alavi et al. (arXiv:2610.21395, Figure 3b)."""

from torch import Tensor, nn

HEADS = 4


class AttentionPool(nn.Module):
    """The first token alone queries all the tokens, and comes out updated."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key_and_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.projection, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor, visible: Tensor | None = None) -> Tensor:
        """`tokens` is (cases, tokens, width), and `visible` a mask that broadcasts to (cases, tokens)."""
        summary = tokens[:, 0]
        query = self.query(summary).view(len(tokens), 1, HEADS, -1)
        key, value = self.key_and_value(tokens).view(*tokens.shape[:2], 2, HEADS, -1).unbind(dim=2)
        # With one query of a few numbers, plain products are faster than torch's batched attention.
        affinity = (query * key).sum(dim=3, keepdim=True) * query.shape[3] ** -0.5
        if visible is not None:
            affinity = affinity.masked_fill(~visible[..., None, None], -float("inf"))
        pooled = (affinity.softmax(dim=1) * value).sum(dim=1).flatten(1)
        summary = self.norm(summary + self.projection(pooled))
        return summary + self.feed_forward(summary)

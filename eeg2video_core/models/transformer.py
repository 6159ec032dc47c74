"""A Transformer layer that can show its attention."""

from torch import Tensor, nn


class TransformerLayer(nn.Module):
    """Pre-norm. Both branches start at zero, so a fresh stack is linear and grows only as far as the data bear."""

    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, feed_forward), nn.GELU())
        self.attention_out, self.hidden_out = nn.Linear(width, width), nn.Linear(feed_forward, width)
        for weight in (*self.attention_out.parameters(), *self.hidden_out.parameters()):
            nn.init.zeros_(weight)

    def forward(self, tokens: Tensor, attention: list[Tensor] | None = None) -> Tensor:
        """tokens is (n, 64, width). `attention` collects the weights, (n, heads, 64, 64)."""
        query, key, value = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (query * key.shape[-1] ** -0.5 @ key.mT).softmax(-1)
        if attention is not None:
            attention.append(weights)
        tokens = tokens + self.attention_out((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.hidden_out(self.hidden(tokens))

import torch
from torch import Tensor
from torch.nn import functional


def pair_loss(vectors: Tensor, commonness: Tensor, sharpness: float = 14.0) -> Tensor:
    """Contrastive loss over a batch whose rows 2i and 2i + 1 are one animal.

    Each row must pick its partner by softmax over sharpness × (cosine less both commonnesses). At the optimum
    that score is the log-likelihood ratio of "one animal" to "two", up to a constant.
    """
    scores = vectors @ vectors.T - commonness[:, None] - commonness[None]
    rows = torch.arange(len(vectors))
    scores = scores.masked_fill(rows[:, None] == rows[None], -torch.inf)
    return functional.cross_entropy(sharpness * scores, rows ^ 1)

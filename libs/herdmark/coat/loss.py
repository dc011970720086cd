import torch
from torch import Tensor
from torch.nn import functional


def pair_loss(vectors: Tensor, commonness: Tensor, sharpness: float = 14.0) -> Tensor:
    """Contrastive loss over a batch whose rows 2i and 2i + 1 are one animal.

    Each row must pick its partner by softmax over sharpness × (cosine less both commonnesses). At the optimum
    that score is the log-likelihood ratio of "one animal" to "two", up to a constant.
    """
    scores = vectors @ vectors.T - commonness[:, None] - commonness[None]
    rows = torch.arange(len(vectors), device=vectors.device)
    scores = scores.masked_fill(rows[:, None] == rows[None], -torch.inf)
    return functional.cross_entropy(sharpness * scores, rows ^ 1)


def histogram_loss(vectors: Tensor, identities: Tensor, nodes: int = 51) -> Tensor:
    """The chance that a pair of two animals looks more alike than a pair of one (Ustinova and Lempitsky).

    Each pair's cosine is shared between the two nearest of `nodes` evenly spaced values.
    """
    first, second = torch.triu_indices(len(vectors), len(vectors), 1, device=vectors.device)
    cosines, same = (vectors[first] * vectors[second]).sum(1), identities[first] == identities[second]
    distances = (cosines[:, None] - torch.linspace(-1, 1, nodes, device=vectors.device)).abs()
    shares = (1 - distances * (nodes - 1) / 2).clamp(min=0)
    return (shares[~same].mean(0) * shares[same].mean(0).cumsum(0)).sum()

"""The losses of Mutual Mean Teaching (Ge, Chen and Li, 2020), on cosines."""

import torch
from torch import Tensor
from torch.nn import functional

SHARPNESS = 14.0
SMOOTHING = 0.1
NEVER = -1e4


def class_loss(
    cosines: Tensor, classes: Tensor, possible: Tensor, teachers: Tensor | None, softness: float
) -> Tensor:
    """Cross-entropy against the labels and, by the share `softness`, against a teacher's beliefs."""

    def logits(values: Tensor) -> Tensor:
        return (SHARPNESS * values).masked_fill(~possible, NEVER)

    wanted = torch.lerp(
        functional.one_hot(classes, cosines.shape[1]).float(),
        possible / possible.sum(1, keepdim=True),
        SMOOTHING,
    )
    if teachers is not None:
        wanted = torch.lerp(wanted, logits(teachers).softmax(1), softness)
    return functional.cross_entropy(logits(cosines), wanted)


def triplet_loss(vectors: Tensor, identities: Tensor, teachers: Tensor | None, softness: float) -> Tensor:
    """Each crop must choose between the least alike of her own and the most alike of the others."""
    cosines, same = vectors @ vectors.T, identities[:, None] == identities
    hardest = torch.column_stack(
        [cosines.masked_fill(~same, 2).argmin(1), cosines.masked_fill(same, -2).argmax(1)]
    )
    wanted = vectors.new_tensor([1, 0]).expand(len(vectors), 2)
    if teachers is not None:
        beliefs = (SHARPNESS * (teachers @ teachers.T).gather(1, hardest)).softmax(1)
        wanted = torch.lerp(wanted, beliefs, softness)
    return functional.cross_entropy(SHARPNESS * cosines.gather(1, hardest), wanted)

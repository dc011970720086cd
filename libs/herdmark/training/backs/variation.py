"""New pigs from old: canvases changed alike in both of a pig's captures, and then each in its own way."""

import torch
from torch import Tensor
from torch.nn import functional

from herdmark.dorsal.canvas import COLUMNS, ROWS

BREED = 1.3  # How much pens differ, for each unit by which pen-mates do.


def varied(canvases: Tensor, sizes: Tensor, pens: int) -> tuple[Tensor, Tensor]:
    """The rows are in pairs of one pig, and the pairs in `pens` equal groups."""
    count, device = len(canvases), canvases.device

    def field(copies: int, rows: int, columns: int) -> Tensor:
        coarse = torch.randn(count // copies, 1, rows, columns, device=device)
        smooth: Tensor = functional.interpolate(coarse, (ROWS, COLUMNS), mode="bicubic", align_corners=True)
        return smooth[:, 0].repeat_interleave(copies, 0)

    def lasting(rows: int, columns: int) -> Tensor:
        return field(2, rows, columns) + BREED * field(count // pens, rows, columns)

    is_mirrored = (torch.rand(count // 2, 1, 1, 1, device=device) < 0.5).repeat_interleave(2, 0)
    heights, mask = torch.where(is_mirrored, canvases.flip(2), canvases).unbind(1)
    muscles = lasting(6, 11)
    heights = heights * (1 + 0.05 * lasting(1, 5)) + 0.007 * lasting(1, 8)
    heights += 0.003 * (muscles + muscles.flip(1)) + 0.002 * lasting(6, 11)
    heights += 0.004 * torch.rand(count, 1, 1, device=device) * field(1, 10, 26)
    heights += 0.02 * field(1, 1, 3) + 0.003 * field(1, 2, 4)

    ahead = torch.linspace(-1, 1, COLUMNS, device=device)
    aside = torch.linspace(-1, 1, ROWS, device=device)[:, None]
    ends = field(1, 1, 2) * (0.012 + 0.015 * (ahead + 1))  # The neck is the less certain one.
    along = ahead + 0.03 * lasting(1, 5) * (1 - ahead**2) + ends
    across = aside * (1 + 0.02 * lasting(1, 9)) + 0.01 * lasting(1, 7) + 0.012 * field(1, 1, 4)
    grid = torch.stack([along, across], -1)
    canvases = functional.grid_sample(torch.stack([heights, mask], 1), grid, "bicubic", "border", True)

    own = 0.025 * torch.randn(count // 2, 3, device=device).repeat_interleave(2, 0)
    return canvases, sizes + own + 0.012 * torch.randn(count, 1, device=device)  # some days' growth

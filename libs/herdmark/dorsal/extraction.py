"""From a depth frame to each whole back in it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from herdmark.arrays import Array
from herdmark.dorsal.back import CELL, Back, Size, filled
from herdmark.dorsal.bodies import Body, bodies_in, disc
from herdmark.frames.depth import Depth

LENGTHS, WIDTHS = (0.35, 2.6), (0.12, 1.1)  # metres, from a weaner to a bull
SLENDERNESS = (1.2, 5.5)
RUMP = (0.4, 0.7)  # of the greatest width on the way there
SHOULDERS = (0.66, 0.89)  # of the way to her neck, which may have been found as late as her ears
TALLEST_PIG = 1.15  # metres
STRAY = 5  # points
ARCH = 0.03  # of her width: the least by which the spine stands above her sides. A box or a plank is flat.
LOWEST_STANCE = 1.4  # of her width
NO_ANIMAL = "no animal is in view"
PARTLY_SEEN = "the animal is partly out of view or hidden"
LYING = "the animal is not standing"


class Build(NamedTuple):
    neck: tuple[float, float]  # as RUMP, and so is the next
    shoulders: tuple[float, float]
    read: int  # the most cells from the rump that she is known by

    @staticmethod
    def of(whole: Back) -> "Build":
        """A cow is known by her hips and loin, which is all that many cameras over cows see."""
        pig, cow = Build((0.73, 0.83), (0.78, 0.9), 150), Build((0.55, 0.75), (0.58, 0.8), 85)
        return pig if whole.size.height < TALLEST_PIG else cow


@dataclass(frozen=True)
class Sighted:
    back: Back
    whole: Back  # with her neck, and as much of her head as showed
    size: Size
    box: tuple[int, int, int, int]
    orientation: float  # from rump to neck, in degrees: 0 to the picture's right and 90 up


@dataclass(frozen=True)
class Finding:
    animals: list[Sighted]
    refusals: list[str]  # for what is likely an animal too


def backs_in(depth: Depth) -> Finding:
    found = [_sighted(body) for body in bodies_in(depth)]
    refusals = [one for one in found if isinstance(one, str) and one != NO_ANIMAL]
    return Finding([one for one in found if isinstance(one, Sighted)], refusals)


def _sighted(body: Body) -> Sighted | str:
    points, blind = _straightened(body)
    if not LENGTHS[0] < np.ptp(points[:, 0]) < 2 * LENGTHS[1]:
        return NO_ANIMAL
    whole = _mapped(points)
    if not _is_arched(whole):
        return NO_ANIMAL
    if _faces_backwards(whole):
        whole, turn = Back(whole.heights[::-1, ::-1]), np.array([-1, -1, 1])
        points, blind = (some * turn + [CELL * len(whole.ridge), 0, 0] for some in (points, blind))
    rump, neck = _ends(whole)
    size, reach = Back(whole.heights[:, rump:neck]).size, _reach(whole, blind)
    width, last = size.width, rump + Build.of(whole).read
    if reach < neck + 0.3 * width / CELL:
        if reach < last:
            return PARTLY_SEEN
        size, neck = size._replace(length=None), last
    length = (neck - rump) * CELL
    limits = ((length, LENGTHS), (width, WIDTHS), (length / max(width, CELL), SLENDERNESS))
    if not all(low < value < high for value, (low, high) in limits):
        return NO_ANIMAL
    if size.height < LOWEST_STANCE * width:
        return LYING
    pixels = body.pixels[points[:, 0] < neck * CELL]
    box = (*pixels.min(0).tolist(), *(pixels.max(0) + 1).tolist())
    right, down = np.polyfit(points[:, 0], body.pixels, 1)[0]
    orientation = round(float(np.degrees(np.arctan2(-down, right))), 1) % 360
    return Sighted(Back(whole.heights[:, rump : min(neck, last)]), whole, size, box, orientation)


def _reach(whole: Back, blind: Array) -> float:
    """The cell up to which she is in view. A low flank may be hidden, or a high one briefly."""
    along, width = (blind[:, 0] / CELL).astype(int).clip(0, len(whole.ridge) - 1), whole.size.width
    top = cv2.dilate(whole.ridge, np.ones(int(0.6 * width / CELL) | 1)).ravel()
    is_high = blind[:, 2] > top[along] - 0.12 * width
    is_brief = len(np.unique(along[is_high])) * CELL < 0.5 * width
    hidden = np.sort(along[is_high & ~(is_brief & (np.abs(blind[:, 1]) > 0.25 * width))])
    return hidden[STRAY] if len(hidden) > STRAY else np.inf


def _straightened(body: Body) -> tuple[Array, Array]:
    """Her points and her blind ones: along the spine from one end, to the left of it, and up."""
    flat, heights = np.vstack([body.points, body.blind])[:, :2], body.points[:, 2]
    count = len(heights)
    ahead = np.linalg.eigh(np.cov(flat[:count].T))[1][:, 1]
    along, left = np.array([ahead, [-ahead[1], ahead[0]]]) @ (flat - flat[:count].mean(0)).T
    slices = ((along[:count] - along[:count].min()) / (2 * CELL)).astype(int)
    ridge = np.zeros(slices.max() + 1)
    np.maximum.at(ridge, slices, heights)
    # The spine is the middle of what is highest, since one flank often shows more than the other.
    weights = (heights - ridge[slices] + 0.6 * left[:count].std()).clip(0)
    bulk, *moments = (np.bincount(slices, weights * part) for part in (1, along[:count], left[:count]))
    middles = np.array(moments) / bulk.clip(1e-9)
    spine = Polynomial.fit(
        middles[0], middles[1], min(3, (bulk > 0).sum() - 1), w=bulk.clip(max=np.median(bulk)) ** 2
    )
    slope = spine.deriv()
    feet = along
    for _ in range(2):
        rise = slope(feet).clip(-1, 1)
        feet = feet + (along - feet + (left - spine(feet)) * rise) / (1 + rise**2)
    stations = np.linspace(feet.min(), feet.max(), 50)
    arc = np.cumsum(np.hypot(1, slope(stations).clip(-1, 1))) * (stations[1] - stations[0])
    beside = (left - spine(feet)) * np.hypot(1, slope(feet).clip(-1, 1))
    straight = np.column_stack([np.interp(feet, stations, arc), beside, [*heights, *body.blind[:, 2]]])
    straight[:, 0] -= straight[:count, 0].min()
    return straight[:count], straight[count:]


def _mapped(points: Array) -> Back:
    """Gathered on cells of half the size, so that it matters little where in a cell a point falls."""
    half = int(np.abs(points[:, 1]).max() / CELL) + 2
    rows, columns = (2 * (half - points[:, 1] / CELL)).astype(int), (2 * points[:, 0] / CELL).astype(int)
    shape = (4 * half, 2 * (columns.max() // 2 + 1))
    layers = [np.bincount(rows * shape[1] + columns, w, shape[0] * shape[1]) for w in (points[:, 2], None)]
    fine = cv2.GaussianBlur(np.stack(layers, 1).reshape(*shape, 2).astype(np.float32), (0, 0), 1)
    total, weight = cv2.split(cv2.resize(fine, None, None, 0.5, 0.5, cv2.INTER_AREA))
    known = weight > min(0.1, 0.3 * np.median(weight[weight > 0.01]))
    outlines, _ = cv2.findContours(
        cv2.morphologyEx(np.pad(known, 8).astype(np.uint8), cv2.MORPH_CLOSE, disc(15)),
        cv2.RETR_EXTERNAL,
        cv2.CHAIN_APPROX_NONE,
    )
    inside = cv2.drawContours(np.pad(known, 8).astype(np.uint8), outlines, -1, (1,), cv2.FILLED)[8:-8, 8:-8]
    return Back(filled(total / weight.clip(1e-9), known) * inside)


def _is_arched(whole: Back) -> bool:
    """Across her middle, both sides fall away."""
    width, trunk = whole.size.width, whole.heights[:, len(whole.ridge) // 4 : -len(whole.ridge) // 4]
    profile = filled(trunk, trunk > 0).mean(1) if trunk.any() else np.zeros(1)
    across = (np.arange(len(profile)) - (len(profile) - 1) / 2) * CELL
    left, spine, right = np.interp([-0.38 * width, 0, 0.38 * width], across, profile)
    return bool(spine - max(left, right) > 0 and spine - (left + right) / 2 > ARCH * width)


def _faces_backwards(whole: Back) -> bool:
    """A rump is blunt and high. A neck tapers, or hangs."""
    above = (whole.heights - whole.size.height + 0.5 * whole.size.width).clip(0).sum(0)
    reach = min(int(0.8 * whole.size.width / CELL), len(above) // 2)
    return bool(above[-reach:].sum() > above[:reach].sum())


def _ends(whole: Back) -> tuple[int, int]:
    """From her middle, the back goes on each way until it narrows."""
    widths = cv2.GaussianBlur(whole.mask.sum(0, np.float32), (0, 0), 0.08 * whole.size.width / CELL).ravel()
    middle, build = int(np.average(np.arange(len(widths)), weights=widths)), Build.of(whole)
    rump = middle - _until_narrow(widths[:middle][::-1], RUMP)
    neck = middle + max(1, _until_narrow(widths[middle:], build.neck))
    # Past her waist it is safe to ask for less narrowing, which is met where her outline turns in steeply.
    first, last = (rump + int(share * (neck - rump)) for share in SHOULDERS)
    shoulders = first + int(widths[first : last + 1].argmax())
    return rump, shoulders + max(1, _until_narrow(widths[shoulders:], build.shoulders))


def _until_narrow(widths: Array, shares: tuple[float, float]) -> int:
    """The mean of where each threshold in this range would stop, which noise moves less than any one."""
    share = widths / np.maximum.accumulate(widths.clip(1))
    return round(float(np.minimum.accumulate(np.interp(share, shares, (0, 1))).sum()))

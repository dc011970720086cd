"""Views as small numbers, so that millions of pairs can be compared by a table."""

import numpy as np

from herdmark.coat.batches import KINDS, kind_of
from herdmark.gallery.matching import HALF_WINDOW
from herdmark.vision.view import BEHAVIOURS, DIRECTIONS, View, angle_between

_ANGLES = np.append(DIRECTIONS, np.nan)
_kinds, _directions = np.divmod(np.arange(KINDS * len(_ANGLES)), len(_ANGLES))
_known = _kinds < len(BEHAVIOURS)

# In degrees. Another behaviour is as far as can be, and what is unknown is near to all.
GAPS = np.maximum(
    np.nan_to_num(angle_between(_ANGLES[_directions, None], _ANGLES[_directions])),
    180 * ((_kinds[:, None] != _kinds) & _known[:, None] & _known),
)
LIKE = GAPS <= HALF_WINDOW
# The behaviour and the nearest of right, up, left and down.
ASPECTS = 5 * _kinds + np.nan_to_num((_ANGLES[_directions] + 45) % 360 // 90, nan=4).astype(int)


def code_of(view: View) -> int:
    direction = -1 if view.orientation is None else angle_between(DIRECTIONS, view.orientation).argmin()
    return kind_of(view) * len(_ANGLES) + int(direction) % len(_ANGLES)


def view_of(code: int) -> View:
    behaviour, _, side = (*BEHAVIOURS, "unknown")[_kinds[code]].partition("_")
    angle = _ANGLES[_directions[code]]
    return View(behaviour, side or None, None if np.isnan(angle) else float(angle))

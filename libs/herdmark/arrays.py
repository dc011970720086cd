"""Names for the arrays that travel between stages."""

from typing import Any

from numpy.typing import NDArray

# NumPy's and OpenCV's stubs lose the dtype in most arithmetic, so these names say what is meant
# without asking the type checker to prove it.
Array = NDArray[Any]
Picture = NDArray[Any]  # height × width × 3, RGB, uint8
Mask = NDArray[Any]  # height × width, bool

"""What an animal can be known by. A farm has a model and a gallery for each, and one herd."""

from typing import Literal

CloseUp = Literal["face", "muzzle"]
Modality = Literal["coat", CloseUp, "dorsal"]
CLOSE_UPS: tuple[CloseUp, ...] = ("face", "muzzle")
MODALITIES: tuple[Modality, ...] = ("coat", *CLOSE_UPS, "dorsal")

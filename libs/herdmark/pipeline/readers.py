"""Each modality's reader of photographs, with its networks in this process."""

from collections.abc import Callable
from functools import cache

from herdmark.frames.depth_camera import UNDESCRIBED, DepthCamera
from herdmark.modalities import Modality
from herdmark.pipeline.backs import Backs
from herdmark.pipeline.close_ups import CloseUps
from herdmark.pipeline.subject import Reader
from herdmark.stores.objects import key_of
from herdmark.weights import Family, calibration_of, default_weights
from herdmark.weights.networks import network_of


def local_reader(
    modality: Modality, weights: Callable[[Family], bytes], camera: DepthCamera = UNDESCRIBED
) -> Reader:
    if modality == "dorsal":
        own = weights(modality)
        return Backs(key_of("models", own), network_of(own).embed, calibration_of(own), camera)
    if modality == "coat":
        # The teacher's libraries take seconds to load.
        from herdmark.pipeline.photographs import Photographs
        from herdmark.weights.teacher import default_teacher

        return Photographs(default_teacher(), weights)
    own, finder = weights(modality), cache(lambda: network_of(default_weights("finder")))
    return CloseUps(
        modality,
        key_of("models", own),
        network_of(own).embed_pictures,
        lambda picture: finder().find_in_each([picture])[0],
    )

"""Scenes for the networks that look at whole frames, and the crops that they are shown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from torch import nn

from herdmark.arrays import Array, Mask, Picture
from herdmark.labels.scene import Scene, mask_of, runs_of
from herdmark.sim.render import Rendering
from herdmark.sim.yard import yard
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized
from herdmark.vision.pyramid import scale_to
from herdmark.vision.skeleton import MIRRORED, Skeletons

KEPT = 2000  # scenes, decoded
MIN_VISIBLE = 0.2


@dataclass(frozen=True)
class Example:
    """A scene at the size that the network sees it."""

    picture: Picture
    owners: Array  # each pixel's animal, counted from 1
    ignored: Mask
    skeletons: Skeletons


class OnScenes(Lesson):
    def __init__(self, recipe: Recipe, network: nn.Module, scenes: list[Scene]) -> None:
        """With no scenes, it is taught on the simulator."""
        super().__init__(recipe, network)
        self._count = len(scenes) or recipe.examples
        self._example: Callable[[int], Example] = (
            lru_cache(KEPT)(lambda n: example_of(scenes[n], recipe.side))
            if scenes
            else cache(
                lambda n: example_of(
                    simulated_scene(
                        np.random.default_rng([recipe.seed, n]), (recipe.crop + 32, recipe.crop + 32)
                    ),
                    None,
                )
            )
        )

    def crops(self, batch: int, rng: np.random.Generator) -> list[Example]:
        return [
            cropped(self._example(n), self.recipe, rng)
            for n in rng.integers(self._count, size=batch).tolist()
        ]


def simulated_scene(rng: np.random.Generator, shape: tuple[int, int], night: bool | None = None) -> Scene:
    return rendered_scene(yard(rng, shape, night))


def rendered_scene(rendering: Rendering) -> Scene:
    shown = [
        figure for figure in rendering.figures if figure.visible > MIN_VISIBLE and figure.mask.sum() > 100
    ]
    keypoints = np.reshape([figure.keypoints for figure in shown], (-1, 6, 2))
    behaviours = np.eye(3)[[[None, "left", "right"].index(figure.side) for figure in shown]]
    masks = [runs_of(figure.mask) for figure in shown]
    return Scene.of("simulated", rendering.picture, masks=masks, skeletons=Skeletons(keypoints, behaviours))


def example_of(scene: Scene, side: int | None) -> Example:
    picture = scene.picture
    scale = scale_to(picture.shape[:2], side) if side else 1
    width, height = (max(1, round(scale * length)) for length in picture.shape[1::-1])

    def shrunk(runs: dict[str, object]) -> Mask:
        mask: Mask = resized(mask_of(runs) * np.uint8(255), width, height) > 127
        return mask

    owners = np.zeros((height, width), np.uint16)
    for number, mask in sorted(enumerate(map(shrunk, scene.masks or []), 1), key=lambda it: -it[1].sum()):
        owners[mask] = number
    skeletons = scene.skeletons or Skeletons(np.zeros((0, 6, 2)), np.zeros((0, 3)))
    return Example(
        resized(picture, width, height),
        owners,
        shrunk(scene.ignored) if scene.ignored else np.zeros(owners.shape, bool),
        Skeletons(skeletons.keypoints * scale, skeletons.behaviours),
    )


def cropped(example: Example, recipe: Recipe, rng: np.random.Generator) -> Example:
    """Usually near an animal; turned, scaled, mirrored and relit."""
    size, mirrored = np.array(example.owners.shape[::-1]), rng.random() < 0.5
    points = np.vstack(
        [4 * np.argwhere(example.owners[::4, ::4])[:, ::-1], example.skeletons.keypoints[:, 0]]
    )
    points = points[np.isfinite(points).all(1)]
    centre = (
        rng.choice(points) + rng.normal(0, recipe.crop / 6, 2)
        if len(points) and rng.random() < 0.85
        else rng.uniform(0, size)
    )
    margin = np.minimum(0.4 * recipe.crop, size / 2)
    centre = centre.clip(margin, size - margin)
    warp = cv2.getRotationMatrix2D(
        (0, 0), rng.uniform(-recipe.turn, recipe.turn), np.exp(rng.uniform(-0.3, 0.3))
    )
    warp[:, 0] *= np.exp(rng.normal(0, 0.06)) * (-1 if mirrored else 1)
    warp[:, 2] = recipe.crop / 2 - warp[:, :2] @ centre

    def warped(image: Array, how: int, beyond: int) -> Array:
        return cv2.warpAffine(image, warp, (recipe.crop, recipe.crop), flags=how, borderValue=(beyond,) * 3)

    picture = relit(warped(example.picture, cv2.INTER_LINEAR, int(rng.integers(160))), rng)
    if rng.random() < 0.15:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    keypoints, behaviours = (
        example.skeletons.keypoints @ warp[:, :2].T + warp[:, 2],
        example.skeletons.behaviours,
    )
    return Example(
        picture,
        warped(example.owners, cv2.INTER_NEAREST, 0),
        warped(example.ignored.astype(np.uint8), cv2.INTER_NEAREST, 0) > 0,
        Skeletons(keypoints[:, MIRRORED], behaviours[:, [0, 2, 1]])
        if mirrored
        else Skeletons(keypoints, behaviours),
    )

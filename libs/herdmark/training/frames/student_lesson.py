"""Teaching the student: on the simulator, and then on what the teacher made of a camera's frames."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array
from herdmark.labels.scene import Scene
from herdmark.sim.clip import Clip
from herdmark.sim.cow import Cow
from herdmark.training.frames.scenes import Example, cropped, example_of, rendered_scene, simulated_scene
from herdmark.training.frames.segment_lesson import segment_loss, true_maps
from herdmark.training.lesson import Lesson, quickly
from herdmark.training.recipe import Recipe
from herdmark.vision.pyramid import STRIDE
from herdmark.vision.skeleton import LEFT_HIP, TAIL, WITHERS, Skeletons
from herdmark.vision.student import BEHAVIOUR, POINTS, Student, features
from herdmark.weights import default_weights
from herdmark.weights.networks import loaded

FIRST_SEED = 10**6  # far from the pens that tests and drills film
PENS = 0.15  # of the simulated scenes. The rest are crowded yards.
SIMULATED = 0.25  # of a camera's batches, which keeps the keypoints and the poses that it has not shown
GUESTS = 1.5  # animals from other frames that are pasted into a crop


class StudentLesson(Lesson):
    def __init__(self, recipe: Recipe, scenes: list[Scene]) -> None:
        """With no scenes, it is taught on the simulator from the start."""
        network = Student(recipe.side)
        super().__init__(recipe, loaded(network, default_weights("student")) if scenes else network)
        self._own = [example_of(scene, recipe.side) for scene in scenes]
        self._simulated: Callable[[int], Example] = cache(
            lambda number: _simulated(np.random.default_rng([recipe.seed, number]), recipe.crop)
        )

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        simulated = round(SIMULATED * batch) if self._own else batch
        crops = [cropped(self._simulated(n), self.recipe, rng) for n in self.simulated(simulated, rng)]
        crops += [self._own_crop(rng) for _ in range(batch - simulated)]
        levels = features([crop.picture for crop in crops])
        with quickly(self.network):
            maps = self.network(*(level.to(memory_format=torch.channels_last) for level in levels)).float()
        truth = maps.new_tensor(np.stack([true_maps(crop) for crop in crops]))
        return segment_loss(maps[:, : POINTS.start], truth) + _pose_loss(maps, crops)

    def _own_crop(self, rng: np.random.Generator) -> Example:
        """A few minutes show each animal in one place, so others are set down before and behind her."""
        crop, *others = (
            cropped(self._own[n], self.recipe, rng)
            for n in rng.integers(len(self._own), size=1 + min(3, rng.poisson(GUESTS)))
        )
        for other in others:
            crop = _with_guest(crop, other, rng)
        return crop


def _simulated(rng: np.random.Generator, crop: int) -> Example:
    if rng.random() > PENS:
        return example_of(simulated_scene(rng, (crop + 64, crop + 64)), round((crop + 64) * 4 / 3 * 0.8))
    cows = {str(n): Cow.random(rng) for n in range(5)}
    walk, barn = rng.integers(FIRST_SEED, 2 * FIRST_SEED, 2).tolist()
    clip = Clip(cows, 1, walk, barn, infrared=rng.random() < 0.2, width=512)
    return example_of(rendered_scene(next(clip.renderings())), None)


def _with_guest(host: Example, other: Example, rng: np.random.Generator) -> Example:
    """One whole animal of the other crop. Whoever reaches lower in the picture is in front."""
    edge = np.concatenate([other.owners[[0, -1]].ravel(), other.owners[:, [0, -1]].ravel()])
    whole = np.setdiff1d(np.flatnonzero(np.bincount(other.owners.ravel())), [0, *edge])
    if not len(whole):
        return host
    guest = other.owners == (number := rng.choice(whole))
    feet = np.flatnonzero(guest.any(1))[-1]
    shown = guest & ~np.isin(host.owners, np.setdiff1d(host.owners[feet:], 0))
    before, covered = np.bincount(host.owners.ravel()), np.bincount(host.owners[shown])
    if shown.sum() < 0.5 * guest.sum() or (covered > 0.6 * before[: len(covered)])[1:].any():
        return host
    weight = cv2.GaussianBlur(shown.astype(np.float32), (0, 0), 0.7)
    parts = zip(vars(host.skeletons).values(), vars(other.skeletons).values(), strict=True)
    return replace(
        host,
        picture=cv2.blendLinear(other.picture, host.picture, weight, 1 - weight),
        owners=np.where(shown, np.uint16(len(host.skeletons.keypoints) + 1), host.owners),
        ignored=host.ignored & ~shown,
        skeletons=Skeletons(*(np.concatenate([own, theirs[[number - 1]]]) for own, theirs in parts)),
    )


def _pose_loss(maps: Tensor, crops: list[Example]) -> Tensor:
    """On the mean of each animal's cells. The teacher knows which way her back runs, but not where."""
    means, targets, behaviours = [], list[Array](), []
    for own, crop in zip(maps[:, POINTS.start :].flatten(2), crops, strict=True):
        owners = crop.owners[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        numbers = np.setdiff1d(np.flatnonzero(np.bincount(owners.ravel()) > 20), 0)
        hers = owners.ravel() == numbers[:, None]
        shares = hers / hers.sum(1, keepdims=True)
        middles = STRIDE * (shares @ np.indices(owners.shape)[::-1].reshape(2, -1).T + 0.5)
        radii = STRIDE * np.sqrt(hers.sum(1) / np.pi)
        means.append(own.new_tensor(shares) @ own.T)
        targets.append((crop.skeletons.keypoints[numbers - 1] - middles[:, None]) / radii[:, None, None])
        behaviours.append(crop.skeletons.behaviours[numbers - 1])
    mean, truth = torch.cat(means), maps.new_tensor(np.concatenate(targets))
    misses = mean[:, : POINTS.stop - POINTS.start].reshape(-1, 6, 2) - truth.nan_to_num()
    known, shown = truth.isfinite(), maps.new_tensor(np.concatenate(behaviours))
    places = functional.smooth_l1_loss(
        misses * (known & known[:, [LEFT_HIP]]), torch.zeros_like(misses), reduction="sum"
    )
    back = ((misses[:, WITHERS] - misses[:, TAIL]) ** 2 * known[:, WITHERS] * known[:, TAIL]).sum()
    behaviour = -(shown * mean[:, BEHAVIOUR.start - POINTS.start :].log_softmax(1)).sum()
    return (0.03 * places + 0.08 * back + 0.4 * behaviour) / (1 + len(mean))

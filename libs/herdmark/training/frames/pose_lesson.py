"""Teaching the pose network, with the loss and the rebalancing of the coat paper's section 2.3."""

import numpy as np
import torch
from torch import Tensor

from herdmark.arrays import Array
from herdmark.labels.scene import Scene
from herdmark.training.frames.scenes import OnScenes
from herdmark.training.recipe import Recipe
from herdmark.vision.pose import PoseNetwork, pose_losses
from herdmark.vision.pyramid import STRIDE
from herdmark.vision.skeleton import ASSOCIATION, BEHAVIOUR, GAMMA, LINKS, LOCATION, WITHERS, Skeletons
from herdmark.weights import default_weights
from herdmark.weights.networks import network_of

NEAR = 0.2  # Associations and behaviour are taught where a keypoint's map is above this.


class PoseLesson(OnScenes):
    betas: Tensor
    recent: Tensor  # the sum of each term since the last review, and the number of steps

    def __init__(self, recipe: Recipe, scenes: list[Scene]) -> None:
        self._is_paper = recipe.network == "paper"
        network = PoseNetwork(recipe.side, self._is_paper)
        if not self._is_paper:  # All but its head starts as the segmenter's, which knows cows.
            start = network_of(default_weights("segment")).pyramid.state_dict()
            network.maps.load_state_dict(start | network.maps.head.state_dict(prefix="head."))
        super().__init__(recipe, network, scenes)
        # Unweighted, the location term is a hundredth of the others, and a short run has no time for that.
        self.register_buffer("betas", torch.tensor([1.0 if self._is_paper else 100.0, 1, 1]))
        self.register_buffer("recent", torch.zeros(4))

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        crops, cells = self.crops(batch, rng), self.recipe.crop // STRIDE
        maps = self.run([crop.picture for crop in crops])
        truth = maps.new_tensor(np.stack([true_maps(crop.skeletons, (cells, cells)) for crop in crops]))
        counted = maps.new_tensor(np.stack([~crop.ignored[None, ::STRIDE, ::STRIDE] for crop in crops]))
        terms = pose_losses(maps, truth, counted)
        self.recent += torch.cat([terms.detach(), terms.new_ones(1)])
        return self.betas @ terms

    def review(self, tenths: int) -> None:
        """From half way, each term is weighted to average a third."""
        if tenths >= 5:
            means = self.recent[:3] / self.recent[3]
            self.betas.copy_(torch.where(means > 0, 1 / (3 * means), self.betas))
        self.recent.zero_()


def true_maps(skeletons: Skeletons, shape: tuple[int, int]) -> Array:
    """Where two animals' keypoints are near, a cell belongs to the one whose map is higher there."""
    maps = np.zeros((BEHAVIOUR.stop, *shape), np.float32)
    heats, offsets = maps[LOCATION], maps[ASSOCIATION].reshape(len(LINKS), 2, 2, *shape)
    grid = np.indices(shape, np.float32)[::-1]
    for points, behaviour in zip(skeletons.keypoints / STRIDE - 0.5, skeletons.behaviours, strict=True):
        ways = points[:, :, None, None].astype(np.float32) - grid
        spread = np.clip(0.1 * np.nanmax([10, *np.hypot(*(points - points[WITHERS]).T)]), 1.3, 3)
        heat = np.nan_to_num(np.exp(-0.5 * (ways**2).sum(1) / spread**2))
        own = (heat > NEAR) & (heat > heats)
        for link, pair in enumerate(LINKS):
            for way, (here, there) in enumerate((pair, pair[::-1])):
                offsets[link, way][:, own[here]] = np.nan_to_num(ways[there][:, own[here]] / GAMMA)
        maps[BEHAVIOUR, own[WITHERS]] = behaviour[:, None]
        np.maximum(heats, heat, out=heats)
    return maps

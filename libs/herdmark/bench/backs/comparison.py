"""The DK-EffiPointMLP paper's experiment, and the open set that a farm has. Every pass is simulated."""

import hashlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from herdmark.arrays import Array
from herdmark.bench.backs.baselines import nearest_pigs
from herdmark.bench.backs.growth import growth_rows
from herdmark.bench.backs.scores import STRANGER, Row, guess, scored
from herdmark.bench.edition import edition
from herdmark.dorsal.back import Back
from herdmark.dorsal.extraction import backs_in
from herdmark.frames.depth import Depth, Intrinsics
from herdmark.frames.depth_camera import DepthCamera
from herdmark.frames.depth_files import DepthStill
from herdmark.gallery.matching import Gallery, gallery_of
from herdmark.pipeline.backs import detected
from herdmark.sim.alley import Alley
from herdmark.sim.pig import Pig, Skin
from herdmark.sim.recapture import skin_of
from herdmark.training.backs.lessons import ClassLesson, Herd
from herdmark.training.backs.pens import one_pass
from herdmark.training.course import Tracker
from herdmark.training.loop import OnStep, Training
from herdmark.training.recipe import Recipe
from herdmark.vision.view import View
from herdmark.weights import calibration_of, default_weights
from herdmark.weights.networks import network_of

SIMULATED, REAL = "simulated_pigs", "real_backs"
KINECT = DepthCamera(units="mm", intrinsics=Intrinsics(fx=364.032, fy=364.032, cx=258.891, cy=209.32))
BASELINES = {"measurements": False, "measurements_and_map": True}
POINT_NETWORKS = {  # Table 5
    "pointmlp": {"dual_branch": False, "efficient": False},
    "pointmlp_dlf": {"dual_branch": True, "efficient": False},
    "dk_effipointmlp": {"dual_branch": True, "efficient": True},
}
METHODS = [*BASELINES, "default", *POINT_NETWORKS]
PIGS, FRAMES = 60, 3  # of a pass
Passes = list[list[list[Back]]]  # by pig


def real_frames(real: Path) -> list[Path]:
    return sorted((real / "depth_backs" / "pig").glob("*.png"))


class Bench:
    def __init__(
        self,
        recipe: Recipe,
        scale: float,
        real: Path,
        folder: Path,
        show: Callable[[str, int], OnStep],
        track: Tracker,
    ) -> None:
        self._track = track
        self._recipe, self._scale, self._real, self._show = recipe, scale, real, show
        self._folder, weights = folder / edition(real) / "dorsal", default_weights("dorsal")
        self._network, self._calibration = network_of(weights), calibration_of(weights)
        rng = np.random.default_rng([0, 0, 12])  # a stream that no training example draws from
        typical = Pig.typical(rng, scale)
        self._pigs = [typical.pen_mate(rng) for _ in range(PIGS)]

    def rows(self, data: str, methods: list[str]) -> list[Row]:
        skins = [pig.skin for pig in self._pigs] if data == SIMULATED else list(self._real_skins())
        rows = [*self._closed(data, skins[:10], methods), *self._open(data, skins, methods)]
        if data == SIMULATED and "default" in methods:
            rows += growth_rows(data, self._pigs[:30], self._network.embed, self._track)
        return rows

    def frame_to_name_ms(self) -> float:
        """The median, for a D435's usual 848×480, in a herd of 1,000 with ten references each."""
        rng, seconds = np.random.default_rng(0), []
        embeddings = self._embedded(one_pass(self._pigs[0].skin, alley := Alley.random(rng), 10, rng))
        rows = np.arange(10_000)
        gallery = gallery_of(
            rows // 10, embeddings[rows % len(embeddings)], [View()] * len(rows), self._calibration
        )
        for pig in self._pigs:
            small = alley.glimpse(pig.skin, 0, rng)
            lens = Intrinsics(**{name: 2 * value for name, value in small.lens})
            depth, began = Depth(small.metres.repeat(2, 0).repeat(2, 1), lens), time.perf_counter()
            if (found := detected(depth, self._network.embed)) and found.embeddings is not None:
                guess(gallery, found.embeddings)
                seconds.append(time.perf_counter() - began)
        return round(1000 * float(np.median(seconds)), 1)

    def _closed(self, data: str, skins: list[Skin], methods: list[str]) -> Iterator[Row]:
        """Passes are divided 8 to 2, and each frame is asked about alone."""
        passes = self._passes(f"{data}, ten pigs", skins, 40)
        herd, asked = _frames(passes, slice(32)), _frames(passes, slice(32, None))
        truth, backs = _labelled(asked)
        for method in methods:
            if method == "default":
                gallery = self._gallery(herd)
                answers = [guess(gallery, embedding[None])[0] for embedding in self._embedded(backs)]
            elif method in BASELINES:
                answers = nearest_pigs(herd, backs, BASELINES[method]).tolist()
            else:
                answers = self._classifier(data, method, herd).classes(backs)
            yield Row(data=data, method=method, protocol="closed_10", accuracy=_share(answers, truth))

    def _open(self, data: str, skins: list[Skin], methods: list[str]) -> Iterator[Row]:
        """Thirty are enrolled from three passes, and the rest are strangers. Each is asked about in six."""
        passes = self._passes(f"{data}, all pigs", skins, 9)
        herd, later = _frames(passes[:30], slice(3)), slice(3, None)
        truth, backs = _labelled(_frames(passes[:30], later))
        for method in (method for method in methods if method in BASELINES):
            answers = nearest_pigs(herd, backs, BASELINES[method]).tolist()
            yield Row(data=data, method=method, protocol="open_30", accuracy=_share(answers, truth))
        if "default" in methods:
            gallery = self._gallery(herd)
            whole = [
                (n if n < 30 else STRANGER, self._embedded(p))
                for n, own in enumerate(passes)
                for p in own[later]
                if p
            ]
            single = [(pig, embedding[None]) for pig, embeddings in whole for embedding in embeddings]
            for protocol, asked in (("open_30", single), ("open_30_by_pass", whole)):
                yield scored(data, protocol, [pig for pig, _ in asked], [guess(gallery, e) for _, e in asked])

    def _real_skins(self) -> Iterator[Skin]:
        for path in real_frames(self._real):
            [frame] = DepthStill(path, KINECT).frames(1)
            assert frame.depth
            yield from map(skin_of, backs_in(frame.depth).animals)

    def _passes(self, title: str, skins: list[Skin], count: int) -> Passes:
        """Each is under another camera."""
        rng = np.random.default_rng([count, 0, 14])
        return [
            [one_pass(skin, Alley.random(rng), FRAMES, rng) for _ in range(count)]
            for skin in self._track(skins, title)
        ]

    def _classifier(self, data: str, method: str, herd: Herd) -> ClassLesson:
        recipe = self._recipe.tried(POINT_NETWORKS[method])
        digest = hashlib.sha256(f"{self._scale} {recipe.model_dump_json()}".encode()).hexdigest()[:12]
        torch.manual_seed(recipe.seed)
        training = Training(lesson := ClassLesson(recipe, herd))
        training.finish_at(self._folder / f"{data}-{digest}", self._show(f"{data}, {method}", recipe.steps))
        return lesson.eval()

    def _embedded(self, backs: list[Back]) -> Array:
        embeddings: Array = self._network.embed([back.cutout for back in backs])
        return embeddings

    def _gallery(self, herd: Herd) -> Gallery:
        pigs, backs = _labelled(herd)
        return gallery_of(np.array(pigs), self._embedded(backs), [View()] * len(pigs), self._calibration)


def _frames(passes: Passes, which: slice) -> Herd:
    return [[back for backs in own[which] for back in backs] for own in passes]


def _labelled(herd: Herd) -> tuple[list[int], list[Back]]:
    return [pig for pig, backs in enumerate(herd) for _ in backs], [back for backs in herd for back in backs]


def _share(answers: list[int], truth: list[int]) -> float:
    return round(float(np.equal(answers, truth).mean()), 4)

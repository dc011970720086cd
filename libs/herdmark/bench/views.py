"""The coat paper's main experiment (its Table 3), on simulated animals."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import BaseModel

from herdmark.coat.batches import Portrait, kind_of
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.matching import gallery_of
from herdmark.sim.clip import herd_of
from herdmark.sim.portraits import Shot, portrait, roughened
from herdmark.training.coats.tuning import CompactCoatLesson, PaperCoatLesson
from herdmark.training.course import Tracker
from herdmark.training.loop import Training
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import BEHAVIOURS, View

TRAINED, NEW = 36, 12  # animals, as in the paper
PICTURES = 160  # of each new animal. The paper has 238 on average.
FEW = 20  # references, as a farm soon has


class Row(BaseModel):
    seed: int
    conditioned: bool  # on behaviour and orientation, in training and in matching
    references: int  # of each animal
    rank1: float  # the mean over behaviours
    by_behaviour: dict[str, float]


def views_experiment(recipe: Recipe, seed: int, track: Tracker) -> Iterator[Row]:
    rng = np.random.default_rng([seed, 3])
    trained, new = _filmed(TRAINED, recipe.pictures_per_animal, rng), _filmed(NEW, PICTURES, rng)
    animals, place = np.divmod(np.arange(len(new)), PICTURES)
    queries = np.flatnonzero(place >= 0.75 * PICTURES)
    kinds = np.array([kind_of(new[n].view) for n in queries])
    for conditioned in (False, True):
        torch.manual_seed(seed)
        settings = recipe.tried({"seed": seed, "like_views": conditioned})
        lesson = (PaperCoatLesson if recipe.network == "paper" else CompactCoatLesson)(settings, trained)
        for _ in zip(track(range(recipe.steps), f"Seed {seed}"), Training(lesson).steps(), strict=True):
            pass
        embeddings = lesson.network.embed([each.cutout for each in new])
        views = [each.view if conditioned else View() for each in new]
        for references in (PICTURES * 3 // 4, FEW):
            known, neutral = np.flatnonzero(place < references), Calibration(slope=1, offset=0, too_plain=1)
            gallery = gallery_of(animals[known], embeddings[known], [views[n] for n in known], neutral)
            right = np.array(
                [gallery.scores(embeddings[n], views[n]).argmax() == animals[n] for n in queries]
            )
            shares = {name: round(right[kinds == kind].mean(), 4) for kind, name in enumerate(BEHAVIOURS)}
            mean = round(sum(shares.values()) / len(shares), 4)
            yield Row(
                seed=seed, conditioned=conditioned, references=references, rank1=mean, by_behaviour=shares
            )


def _filmed(animals: int, pictures: int, rng: np.random.Generator) -> list[Portrait]:
    """Pied cows under a camera on the roof, facing anywhere, with masks as rough as a segmenter's."""
    portraits = []
    for name, cow in herd_of([str(n) for n in range(animals)], rng).items():
        for _ in range(pictures):
            shot = Shot(rng.uniform(0, 360), rng.uniform(25, 55), rng.random() < 0.5, rng.choice([-1, 1]))
            picture, figure = portrait(cow, shot, rng)
            view = View(figure.behaviour, figure.side, figure.orientation)
            portraits.append(Portrait(name, Cutout.around(picture, roughened(figure, rng)), view))
    return portraits

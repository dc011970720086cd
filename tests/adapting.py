"""Small simulated farms to adapt to, and a recipe that takes seconds."""

from dataclasses import replace
from functools import cache

import numpy as np

from herdmark.adapt.domain import Domain
from herdmark.bench.adaptation.comparison import harmed
from herdmark.bench.adaptation.sets import unlabelled
from herdmark.coat.network import CoatNetwork
from herdmark.herd import crops, streams
from herdmark.sim.farms import FARMS
from herdmark.stores.tables import Encounter, FrameRow, Track
from herdmark.training.adaptation import stages
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.adaptation.simulated import filmed, simulated_source
from herdmark.training.recipe import read_as
from herdmark.vision.view import View

SETTINGS = {"examples": 6, "labelled_steps": 1, "steps": 2, "round_steps": 2, "learning_rate": 1e-4}
TINY = read_as(AdaptRecipe, "compact", SETTINGS)
CROPS = 96


@cache
def glimpses(style="overhead", seed=0):
    """Eight cows in 48 tracks. The same ones are new to a farm under another seed."""
    return [replace(g, view=View()) for g in filmed(FARMS[style], 8, 6, 2, np.random.default_rng(seed))]


@cache
def domain(style="overhead"):
    return unlabelled(Domain.of(glimpses(style), CoatNetwork))


def source():
    return stages.Source.divided(simulated_source(TINY.examples, 0, False), TINY)


def adapted(targets, start=None, joining=False, **settings):
    recipe = TINY.tried(settings)
    training = stages.without_labels(recipe, start or Joint.first(recipe), source(), targets, joining)
    list(training.steps())
    return stages.result_of(training)


def plant(farm, some):
    """As though its cameras had kept these crops. Returns the tracks' ids."""
    with farm.writing() as books:
        stream = streams.open_stream(
            books, repr(some[0].cutout.picture.sum()), "planted", "", "", False, None
        )
        frame = books.add(FrameRow(stream_id=stream.id, sequence=0, offset_s=0, duration_s=1))
        tracks = {}
        for seen in some:
            if seen.track not in tracks:
                row = Track(
                    farm_id=books.farm.id,
                    stream_id=stream.id,
                    number=seen.track,
                    model=books.model,
                    open=False,
                    state={},
                )
                row.portrait, row.portrait_quality = b"", 0
                tracks[seen.track] = books.add(row)
            crops.keep(books, frame, tracks[seen.track], seen.cutout, seen.view, 10**9)
        met = {(seen.track, other) for seen in some for other in seen.others if other in tracks}
        books.session.add_all(Encounter(track_id=tracks[a].id, other_id=tracks[b].id) for a, b in met)
    return [track.id for track in tracks.values()]


@cache
def poor_weights(noise=0.8):
    return harmed(Joint.first(TINY), noise).weights


def given_a_poor_model(farm, noise=0.8):
    """So that even the shortest run beats it."""
    with farm.writing() as books:
        books.row.models = farm.models | {"coat": farm.objects.put("models", poor_weights(noise))}
    return farm

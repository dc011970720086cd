"""Simulated close-ups, as files."""

from functools import cache

import numpy as np
from PIL import Image

from herdmark.pipeline.intake import take_in
from herdmark.pipeline.lookup import Lookup
from herdmark.pipeline.readers import local_reader
from herdmark.training.closeups.examples import SIMULATED
from herdmark.weights import Card, default_weights
from herdmark.weights.networks import network_of, pack

HEIGHTS = {"face": 128, "muzzle": 224}


@cache
def cow(modality, name):
    return SIMULATED[modality].random(np.random.default_rng([*name.encode(), 2027]))


def close_up(modality, name, number):
    return cow(modality, name).close_up(np.random.default_rng([*name.encode(), number]), HEIGHTS[modality])


def saved(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)
    return path


def write_close_ups(folder, modality, names, numbers):
    """A folder for each animal."""
    for name in names:
        for number in numbers:
            saved(close_up(modality, name, number), folder / name / f"{number}.png")
    return folder


def reader_of(farm, modality):
    farm.adopt(modality)
    return local_reader(modality, farm.weights)


def enrolled(farm, modality, folder, left_out=None):
    pictures = [(path.parent.name, path) for path in sorted(folder.glob("*/*"))]
    return take_in(
        farm, reader_of(farm, modality), pictures, ({} if left_out is None else left_out).__setitem__
    )


def matched(farm, modality, paths):
    reader = reader_of(farm, modality)
    lookup = Lookup(farm, modality, reader.model)
    return [lookup.match(path, reader) for path in paths]


def given_a_poor_close_up_model(farm, modality):
    """So that even the shortest run beats it."""
    network = network_of(weights := default_weights(modality))
    network.summary.weight.data[3:] = network.summary.bias.data[3:] = 0
    with farm.writing() as books:
        books.row.models = farm.models | {
            modality: farm.objects.put("models", pack(network, Card.of(weights)))
        }
    return farm

"""Students that need no teaching: the default one knows simulated pens."""

import numpy as np
import torch

from herdmark.herd import cameras, students
from herdmark.vision.scenery import glance, varied
from herdmark.weights import Card, default_weights
from herdmark.weights.networks import network_of, pack

BRIEF = {"steps": "1", "examples": "2", "learning_rate": "0.00001"}  # It agrees with itself already.


def student_of(pictures, blind=False):
    network = network_of(weights := default_weights("student"))
    network.glances.copy_(torch.from_numpy(varied(np.array(list(map(glance, pictures))))))
    network.trust[1] -= 50 * blind
    return pack(network, Card.of(weights))


def appoint(farm, weights, camera="default", unaudited=0):
    key = farm.objects.put("models", weights)
    with farm.writing() as books:
        students.appoint(row := cameras.camera_named(books, camera), key, 0.9)
        row.unaudited = unaudited


def camera_of(farm, name="default"):
    with farm.reading() as books:
        return cameras.find(books, name)

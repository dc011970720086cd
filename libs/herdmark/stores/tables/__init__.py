"""The database. A change here needs a migration."""

from herdmark.stores.tables.base import FarmRow, Row, WithView, now
from herdmark.stores.tables.footage import (
    Apart,
    Camera,
    Crop,
    Encounter,
    Event,
    FrameRow,
    Gap,
    Look,
    Seen,
    Segment,
    SightingRow,
    Stream,
    Track,
)
from herdmark.stores.tables.herd import Animal, Assignment, Change, GalleryVersion, Label, Reference, Ruling
from herdmark.stores.tables.office import Alert, AuditEntry, Delivery, Errand, Key, Login, Webhook
from herdmark.stores.tables.training import Adaptation, Model, Turn

__all__ = [
    "Adaptation",
    "Alert",
    "Animal",
    "Apart",
    "Assignment",
    "AuditEntry",
    "Camera",
    "Change",
    "Crop",
    "Delivery",
    "Encounter",
    "Errand",
    "Event",
    "FarmRow",
    "FrameRow",
    "GalleryVersion",
    "Gap",
    "Key",
    "Label",
    "Login",
    "Look",
    "Model",
    "Reference",
    "Row",
    "Ruling",
    "Seen",
    "Segment",
    "SightingRow",
    "Stream",
    "Track",
    "Turn",
    "Webhook",
    "WithView",
    "now",
]

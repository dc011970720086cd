"""Good pictures of tracked animals, kept for training."""

from dataclasses import asdict
from datetime import datetime

from sqlalchemy import select

from herdmark.herd.farm import Books, Farm
from herdmark.stores.codecs import pack_cutout
from herdmark.stores.objects import key_of
from herdmark.stores.tables import Crop, FrameRow, Track
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View

FULL = 0.9  # of the quota. The oldest go before it is reached, so that new crops find room.
BATCH = 50  # deleted in one turn at the farm's lock


def keep(books: Books, frame: FrameRow, track: Track, cutout: Cutout, view: View, quota: int) -> None:
    data, farm = pack_cutout(cutout, quickly=True), books.farm
    same = select(Crop.id).filter_by(farm_id=farm.id, cutout=key_of("crops", data))
    if books.row.crop_bytes + len(data) > quota or books.session.scalar(same):
        return
    key = farm.objects.put("crops", data)
    books.row.crop_bytes += len(data)
    books.add(
        Crop(
            farm_id=farm.id, frame_id=frame.id, track_id=track.id, cutout=key, size=len(data), **asdict(view)
        )
    )


def prune(farm: Farm, quota: int, stored_before: datetime) -> bool:
    """Deletes some of the oldest. Returns whether there may be more to delete."""
    with farm.writing() as books:
        oldest = books.session.scalars(
            select(Crop).filter_by(farm_id=farm.id).order_by(Crop.id).limit(BATCH)
        ).all()
        for crop in oldest:
            if crop.stored_at >= stored_before and books.row.crop_bytes <= FULL * quota:
                return False
            farm.objects.delete(crop.cutout)
            books.session.delete(crop)
            books.row.crop_bytes -= crop.size
        return len(oldest) == BATCH

"""One job, in a process of its own: its memory goes with it, and a crash harms no request."""

import os
import sys
import time
from collections.abc import Callable
from datetime import datetime
from functools import cache

from sqlalchemy import func, select, update

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.frames.pen_mask import DrawnMask
from herdmark.herd import cameras, galleries
from herdmark.herd.farm import Farm
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Errand, FarmRow, Stream, Track
from herdmark.weights.teacher import default_teacher
from herdmark_services.api.uploads import scratch
from herdmark_services.common.service import log
from herdmark_services.common.settings import load_settings
from herdmark_services.common.stores import prune_crops, stores_of


def carry_out(on_platform: bool, number: int) -> None:
    stores = stores_of(on_platform)
    with stores.reading() as session:
        errand = session.get_one(Errand, number)
        farm = Farm(stores, session.get_one(FarmRow, errand.farm_id))

    def note(**news: object) -> None:
        with stores.writing() as session:
            session.execute(update(Errand).filter_by(id=number).values(**news))

    try:
        told = (
            _identify(farm, errand, lambda share: note(progress=share))
            if errand.kind == "video"
            else _switch(farm, errand)
        )
        note(state="done", progress=1, note=told)
    except UnavailableError:
        sys.exit(os.EX_TEMPFAIL)
    except MissingObjectError as error:  # Its message names the server's paths.
        log.error("a job failed", job=number, cause=str(error))
        note(state="failed", note="a stored file is missing or damaged; tell the operator")
    except HerdmarkError as error:
        note(state="failed", note=str(error))


def _identify(farm: Farm, errand: Errand, tell: Callable[[float], None]) -> str:
    details, settings = errand.details, load_settings()
    with farm.writing() as books:
        drawn = cameras.settings_of(cameras.camera_named(books, details["camera"]))
    while prune_crops(farm, settings):
        pass
    start = details["start"] and datetime.fromisoformat(details["start"])
    mask = DrawnMask(drawn.mask) if drawn.mask else None
    options = Options(drawn.fps, details["camera"], mask, start, settings.crop_quota)
    with scratch() as folder:
        (path := folder / errand.title).write_bytes(farm.objects.get(details["upload"]))
        [source], told_at = sources_in([path]), time.monotonic()
        teacher = cache(default_teacher)
        stages = LocalStages.of(farm, lambda picture: teacher().find(picture))
        if source.is_long(options.fps):
            from herdmark.training.frames.distillation import distil_if_it_repays
            from herdmark.training.recipe import read_recipe

            distil_if_it_repays(farm, stages, source, options, read_recipe(settings.student_recipe))
        for moment in identify(farm, stages, source, options):
            if time.monotonic() > told_at + 1:
                tell(min(moment.offset_s / (source.reader.duration_s or 1), 0.99))
                told_at = time.monotonic()
    with farm.writing() as books:
        galleries.seal_all(books, "learned from video")
        books.row.reviewed_at, stream = None, books.session.get_one(Stream, source.stream_id)
        tracks = books.session.scalars(select(func.count(Track.id)).filter_by(stream_id=stream.id)).one()
    remarks = {
        f"{tracks} sightings.": True,
        f"{(source.damage or '').capitalize()}.": source.damage,
        "With no start time, they count toward no day.": not stream.started_at,
        "This replaces its earlier reading.": source.replaces,
    }
    return " ".join(remark for remark, holds in remarks.items() if holds)


def _switch(farm: Farm, errand: Errand) -> str:
    from herdmark.training import promotion, run

    if errand.kind == "rollback":
        # Asked for twice, or tried again after a crash, it must not go back two models.
        if farm.models.get(family := errand.details["family"]) != errand.details["live"]:
            raise HerdmarkError(f"the {family} model has been changed since this was asked for")
        promotion.roll_back(farm, family)
        return "The earlier model is live again."
    course = run.course_for(farm, number := errand.details["number"])
    if not (verdict := run.judge(farm, course, number, [], [])).passed:
        raise HerdmarkError(f"the gate refused it: {verdict}")
    return f"It is live: {verdict}."


if __name__ == "__main__":
    carry_out(sys.argv[1] == "platform", int(sys.argv[2]))

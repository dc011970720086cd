"""Enrolling, matching and verifying."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from threading import BoundedSemaphore, Lock
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, UploadFile
from pydantic import BaseModel

from herdmark.frames.depth_camera import DepthCamera
from herdmark.frames.depth_files import require_readable
from herdmark.herd.farm import Farm
from herdmark.modalities import CLOSE_UPS, Modality
from herdmark.names import Name
from herdmark.pipeline.intake import take_in
from herdmark.pipeline.lookup import Lookup, Match, Verification
from herdmark.pipeline.subject import Reader
from herdmark_services.api.desk import Desk, Manager, Viewer
from herdmark_services.api.uploads import on_disk
from herdmark_services.common.served import served_close_ups

router = APIRouter(tags=["photographs"])
_one_at_a_time = Lock()  # A photograph and its models can take a gigabyte.
_waiting = BoundedSemaphore(10)  # Each holds a thread, which other requests need.


@contextmanager
def _turn() -> Iterator[None]:
    if not _waiting.acquire(blocking=False):
        raise HTTPException(
            HTTPStatus.TOO_MANY_REQUESTS, "too many photographs are waiting; try again shortly"
        )
    try:
        with _one_at_a_time:
            yield
    finally:
        _waiting.release()


@dataclass(frozen=True)
class Upload:
    files: list[UploadFile]
    modality: Annotated[Modality, Form()] = "coat"
    units: Annotated[str | None, Form(description="Of depth files that do not say: mm, cm or m.")] = None
    intrinsics: Annotated[str | None, Form(description="Of depth files that do not say: fx,fy,cx,cy.")] = None


Uploaded = Annotated[Upload, Depends()]


class EnrolmentView(BaseModel):
    added: int
    gallery_version: int | None
    notes: list[str]


@contextmanager
def _reading(desk: Desk, upload: Upload) -> Iterator[tuple[Reader, list[Path]]]:
    camera, modality = (
        DepthCamera.checked({"units": upload.units, "intrinsics": upload.intrinsics}, ""),
        upload.modality,
    )
    with on_disk(upload.files) as paths, _turn():
        for path in paths:
            require_readable(path, modality, camera)
        desk.farm.adopt(modality)
        with desk.farm.reading() as books:
            model = books.model_for(modality)
        if desk.office.on_platform and modality in CLOSE_UPS:
            yield served_close_ups(desk.office.settings, desk.farm, modality, model), paths
        else:
            yield _local_reader(desk.farm, modality, model, camera), paths


@lru_cache(maxsize=3)
def _local_reader(farm: Farm, modality: Modality, model: str, camera: DepthCamera) -> Reader:
    from herdmark.pipeline.readers import local_reader  # with torch, which most requests do without

    return local_reader(
        modality,
        lambda family: farm.objects.get(model) if family == modality else farm.weights(family),
        camera,
    )


@router.post("/enrolments")
def enrol(desk: Manager, animal: Annotated[Name, Form()], upload: Uploaded) -> EnrolmentView:
    notes: list[str] = []
    with _reading(desk, upload) as (reader, paths):
        pictures = [(animal, path) for path in paths]
        done = take_in(
            desk.farm, reader, pictures, lambda path, why: notes.append(f"{path.name}: left out: {why}.")
        )
    if done is None:
        return EnrolmentView(added=0, gallery_version=None, notes=notes)
    with desk.changing() as (_, audit):
        audit(f"{animal} enrolled by her {upload.modality}, with {done.added} new references")
    done.moved = [Path(path.name) for path in done.moved]
    return EnrolmentView(added=done.added, gallery_version=done.version, notes=notes + done.notes)


@router.post("/matches")
def match(desk: Viewer, upload: Uploaded) -> list[Match]:
    with _reading(desk, upload) as (reader, paths):
        lookup = Lookup(desk.farm, reader.modality, reader.model)
        return [lookup.match(path, reader).model_copy(update={"file": path.name}) for path in paths]


@router.post("/verifications")
def verify(desk: Viewer, animal: Annotated[Name, Form()], upload: Uploaded) -> list[Verification]:
    with _reading(desk, upload) as (reader, paths):
        lookup = Lookup(desk.farm, reader.modality, reader.model)
        return [lookup.verify(animal, path, reader).model_copy(update={"file": path.name}) for path in paths]

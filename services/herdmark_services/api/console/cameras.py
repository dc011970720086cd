"""Cameras, and drawing on their pictures."""

import re
from typing import Annotated

from fastapi import Form, Request, Response

from herdmark.errors import HerdmarkError
from herdmark.frames.camera_settings import Corners
from herdmark_services.api.console.rendering import Text, onward, page, pages
from herdmark_services.api.desk import Id, Manager, Viewer
from herdmark_services.api.paging import Cursor, Paged
from herdmark_services.api.rest import cameras

router = pages()
Texts = Annotated[list[str], Form(default_factory=list)]


@router.get("/cameras")
def all_cameras(request: Request, desk: Viewer, cursor: Paged) -> Response:
    return page(request, "cameras", desk, cameras=cameras.list_cameras(desk, cursor))


@router.get("/cameras/{camera_id}")
def camera(request: Request, desk: Viewer, camera_id: Id) -> Response:
    others = [
        each.name for each in cameras.list_cameras(desk, Cursor(limit=500)).items if each.id != camera_id
    ]
    return page(request, "camera", desk, camera=cameras.get_camera(desk, camera_id), others=others)


@router.post("/cameras/{camera_id}")
def set_up(
    desk: Manager,
    camera_id: Id,
    apart_from: Texts,
    zone: Texts,
    outline: Texts,
    pen: Text = "",
    fps: Text = "",
    mask: Text = "",
) -> Response:
    drawn = ((name, _corners(text)) for name, text in zip(zone, outline, strict=False))
    zones = [{"name": name, "outline": corners} for name, corners in drawn if corners]
    settings = {"mask": _corners(mask) or None, "fps": fps.strip().replace(",", ".") or None, "zones": zones}
    setup = {"pen": pen.strip() or None, "apart_from": apart_from, "settings": settings}
    cameras.set_up_camera(desk, camera_id, cameras.CameraSetup.model_validate(setup))
    return onward(desk, f"/cameras/{camera_id}")


def _corners(text: str) -> Corners:
    """From percentages, as an SVG polygon has them."""
    try:
        shares = [round(float(number) / 100, 5) for number in re.findall(r"[^\s,;]+", text)]
        return list(zip(shares[::2], shares[1::2], strict=True))
    except ValueError:
        raise HerdmarkError("write an outline as pairs of percentages, such as 10,20 90,20 50,80") from None

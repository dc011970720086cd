"""herdmark distil"""

from pathlib import Path
from typing import Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import Changes, FarmName, changed, open_farm, progress, tracker


def distil(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="The camera's videos or pictures.")
    ],
    farm: FarmName,
    camera: Annotated[str, typer.Option(help="The camera's name.")] = "default",
    mask: Annotated[Path | None, typer.Option(help="The pen mask that the camera is used with.")] = None,
    frames: Annotated[int, typer.Option(min=10, max=2000, help="For the teacher to label.")] = 60,
    changes: Changes = None,
) -> None:
    """Teach a camera its own quick student. It takes over if it agrees with the teacher."""
    from herdmark.frames.pen_mask import PenMask
    from herdmark.names import clean_name
    from herdmark.pipeline.identify import sources_in

    pen, camera = PenMask(mask) if mask else None, clean_name(camera, "a camera")
    sources = sources_in(inputs, pen)
    if depth := [source.name for source in sources if source.is_depth]:
        raise HerdmarkError(f"{depth[0]}: depth needs no student")

    from herdmark.pipeline.local import LocalStages
    from herdmark.training.frames import distillation
    from herdmark.training.frames.teaching import labelled_by
    from herdmark.training.recipe import read_recipe
    from herdmark.weights.teacher import default_teacher
    from herdmark_services.common.settings import load_settings

    recipe, opened = read_recipe(load_settings().student_recipe, changed(changes)), open_farm(farm)
    with progress() as bars:
        teacher = LocalStages.of(opened, default_teacher().find)
        scenes = labelled_by(teacher, sources, pen, frames, tracker(bars))
        outcome = distillation.distil(opened, camera, recipe, scenes, track=tracker(bars))
    if not outcome.passed:
        raise HerdmarkError(f"{camera}: the gate refused the student: {outcome}. More varied video helps")
    print(f"{camera}: the student takes over: {outcome}.")

"""herdmark demo"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from herdmark_services.cli.identify import run
from herdmark_services.cli.terminal import notes


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the clips and their reports.")] = Path("demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another herd and barn.")] = 0,
) -> None:
    """Film a simulated pen twice, and see whether the cows are known again."""
    from herdmark.evaluation.against_truth import paired, recognition
    from herdmark.herd.farm import embedded_farm
    from herdmark.herd.sightings import Sighting
    from herdmark.pipeline.identify import Options, sources_in
    from herdmark.pipeline.local import LocalStages
    from herdmark.sim.clip import two_visits
    from herdmark.weights.teacher import default_teacher

    teacher, clips = default_teacher(), two_visits(seed)
    out.mkdir(parents=True, exist_ok=True)
    pairs = []
    with tempfile.TemporaryDirectory() as home:  # Every demo starts from a farm that knows nobody.
        farm = embedded_farm(Path(home), "Simulated demo farm")
        stages = LocalStages.of(farm, teacher.find)
        for name, clip in zip(("first", "second"), clips, strict=True):
            notes.print(f"\nRendering the {name} clip: {len(clip.cows)} simulated cows for {clip.seconds} s.")
            truth = clip.record(out / f"{name}.mp4")
            run(farm, stages, sources_in([out / f"{name}.mp4"]), Options(), out / name)
            lines = (out / name / "sightings.jsonl").read_text(encoding="utf-8").splitlines()
            pairs.append(list(paired(map(Sighting.model_validate_json, lines), truth)))

    score = recognition(pairs[0], pairs[1], truth[:: clip.fps], set(clips[0].cows))
    print("\nThe second clip, with new positions and one stranger, against the truth (simulated):")
    print(f"  Known cows named as before: {_share(score.recognised, score.appearances)} appearances")
    print(f"  Names that are right:       {_share(score.right, score.named)} sightings")
    print(f"  The stranger took another cow's name in {score.stranger_misnamed} sightings")
    print(f"  The herd grew by {score.new_identities}")
    print(f"Open the report: {out / 'second' / 'report.html'}")


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"

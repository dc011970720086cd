"""herdmark backup, restore, doctor, migrate and hub"""

from pathlib import Path
from typing import Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.console import Embedded
from herdmark_services.cli.terminal import AsJson, print_records

hub = typer.Typer(help="The pretrained models, for a cluster with no internet.", no_args_is_help=True)


def backup(folder: Annotated[Path, typer.Argument(help="A new folder.")], embedded: Embedded = False) -> None:
    """Copy every farm, with its keys, as it is at one moment."""
    from herdmark.herd.backups import back_up
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import stores_of

    on_platform = bool(load_settings().database_url) and not embedded
    names = back_up(stores_of(on_platform), folder, on_platform)
    print(f"Backed up from {'the platform' if on_platform else 'here'}: {', '.join(names) or 'no farm'}.")


def restore(folder: Annotated[Path, typer.Argument(help="From `backup`.")]) -> None:
    """Fill empty stores from a backup: the platform's if it is of one, or this machine's."""
    from herdmark.herd import backups
    from herdmark_services.common import farms
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import stores_of

    if backups.contents_of(folder).of_platform:
        print(f"Restored: {', '.join(farms.restore(load_settings(), folder))}.")
        print("If Kafka is new too, each farm needs a new edge file: herdmark farm renew NAME")
    else:
        print(f"Restored: {', '.join(backups.restore(folder, stores_of(on_platform=False)))}.")


def doctor(
    file: Annotated[Path | None, typer.Argument(help="An edge file, to check that box.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check this installation or an edge box, and say what to mend. Fails if there is anything."""
    from herdmark_services.common.findings import Finding
    from herdmark_services.common.settings import load_settings

    if file:
        from herdmark_services.edge.checkup import check_box

        findings = list(check_box(file, load_settings().home))
    else:
        from herdmark_services.local.checkup import check_installation

        findings = list(check_installation(load_settings()))
    print_records(Finding._fields, findings, as_json)
    raise typer.Exit(not all(finding.ok for finding in findings))


def migrate() -> None:
    """Bring the platform's database and bucket up to date."""
    from herdmark.stores.database import open_postgres
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import bucket_of

    (settings := load_settings()).require("database_url")
    open_postgres(settings.database_url)
    bucket_of(settings).create()
    print("The database and the bucket are up to date.")


@hub.command()
def push() -> None:
    """Download them here, and put them in the object store."""
    from herdmark.vision.hub import NEEDED, cached_files
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import bucket_of

    (bucket := bucket_of(load_settings())).create()
    for model in NEEDED:
        for name, data in cached_files(*model):
            bucket.upload(f"hub/{name}", data)
        print(f"{model[0]} is in {bucket}.")


@hub.command()
def pull() -> None:
    """Fetch them from the object store into this machine's cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    from herdmark.errors import UnavailableError
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import bucket_of

    try:
        bucket_of(load_settings()).download("hub", Path(HF_HUB_CACHE))
    except UnavailableError:
        raise
    except HerdmarkError:
        raise HerdmarkError("the object store has no pretrained models; run `herdmark hub push`") from None

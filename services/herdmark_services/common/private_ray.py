"""A Ray of one machine, which keeps to loopback and calls nobody."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HOME


@contextmanager
def private_ray(home: Path, folder: Path, **options: Any) -> Iterator[None]:
    """Enter it before Ray is imported, which is when Ray reads its environment."""
    shutil.rmtree(folder, ignore_errors=True)  # It holds only the last run's logs and sockets.
    folder.mkdir(parents=True)
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HERDMARK_HOME=str(home),
        HF_HOME=HF_HOME,
        HOME=str(folder),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # which otherwise takes the machine's outward address
        RAY_USAGE_STATS_ENABLED="0",
        RAY_enable_metrics_collection="0",  # Nothing reads these two.
        RAY_task_events_report_interval_ms="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )
    import ray

    # A socket's path may have only about a hundred characters.
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        (link := Path(short, "r")).symlink_to(folder)
        options |= {"include_dashboard": False, "log_to_driver": False, "configure_logging": False}
        ray.init("local", _node_ip_address="127.0.0.1", _temp_dir=str(link), **options)
        try:
            yield
        finally:
            ray.shutdown()

"""Runs the command in a process of its own, forked from one that has loaded the slow libraries already."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from herdmark_services.cli.app import QUIET_LIBRARIES, main

SLOW = [
    "pytest",
    "scipy.optimize",
    "sklearn.cluster",
    "sqlalchemy.orm",
    "timm",
    "transformers.models.detr.modeling_detr",
    "transformers.models.sam2.modeling_sam2",
]
STREAMS = ("stdin", "stdout", "stderr")

os.environ.update(QUIET_LIBRARIES)  # They read it as they load.
context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(SLOW)


def run(arguments, typed):
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in STREAMS]
        files[0].write_text(typed)
        process = context.Process(target=_main, args=(arguments, files, dict(os.environ), os.nice(0)))
        process.start()
        process.join()
        return CompletedProcess(arguments, process.exitcode, *(file.read_text() for file in files[1:]))


def _main(arguments, files, environment, niceness):
    os.nice(niceness - os.nice(0))
    os.environ.clear()
    os.environ.update(environment)
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
    sys.stdin, sys.argv = os.fdopen(0), ["herdmark", *arguments]
    main()

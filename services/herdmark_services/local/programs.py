"""The servers' programs, fetched once: Kafka from Maven Central, and the rest from conda-forge."""

import asyncio
import hashlib
import multiprocessing
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from filelock import FileLock

from herdmark.errors import HerdmarkError

SERVERS = ("minio-server 2025.*", "redis-server 8.*", "postgresql 18.*", "openjdk 21.*", "maven 3.9.*")
KAFKA = ("org.apache.kafka:kafka_2.13:4.3.2", "org.slf4j:slf4j-simple:1.7.36")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

Tell = Callable[[str], None]


class FetchError(HerdmarkError):
    pass


def conda_programs(cache: Path, packages: tuple[str, ...]) -> Path:
    """Returns the folder that has their `bin`."""

    def fetch(folder: Path) -> None:
        # rattler's threads can crash an interpreter as it shuts down. Such a child ends without doing that.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as child:
            child.submit(_install, packages, folder).result()

    return _once(cache, packages, fetch)


def _install(packages: tuple[str, ...], folder: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect()
        )
        size = sum(record.size or 0 for record in records)
        print(f"Fetching {_names(packages)} from conda-forge: {size / 1e6:.0f} MB, once.", file=sys.stderr)
        await rattler.install(records, folder, show_progress=True)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        raise FetchError(
            f"{_names(packages)}: could not be fetched from conda-forge ({str(error).splitlines()[0]}). "
            "Check the connection and the free disk space, then run this again"
        ) from None


def kafka_jars(cache: Path, programs: Path, tell: Tell) -> Path:
    def fetch(folder: Path) -> None:
        tell("Fetching Kafka from Maven Central: 44 MB, once.")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            Path(work, "pom.xml").write_text(_pom())
            Path(work, "trusted.p12").write_bytes(_trusted_certificates())
            java = {
                "JAVA_HOME": str(programs / "lib/jvm"),
                "MAVEN_OPTS": "-Djavax.net.ssl.trustStore=trusted.p12",
            }
            options = ["--batch-mode", "--quiet", "--strict-checksums", "-Dmaven.repo.local=repository"]
            command = [str(programs / "bin/mvn"), *options, COPY_JARS]
            done = subprocess.run(command, cwd=work, env=os.environ | java, capture_output=True, text=True)
            if done.returncode:
                cause = next((line for line in done.stdout.splitlines() if "Could not" in line), done.stderr)
                cause = cause.removeprefix("[ERROR]").strip()
                raise FetchError(
                    f"Kafka: could not be fetched from Maven Central ({cause:.400}). "
                    "Check the connection and the free disk space, then run this again"
                )
            Path(work, "target/dependency").rename(folder)

    return _once(cache, KAFKA, fetch)


def _once(cache: Path, names: tuple[str, ...], fetch: Callable[[Path], None]) -> Path:
    folder = cache / hashlib.sha256(repr(names).encode()).hexdigest()[:12]
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            (folder / "complete").write_text("\n".join(names))
    return folder


def _names(packages: tuple[str, ...]) -> str:
    return ", ".join(package.split()[0] for package in packages)


def _pom() -> str:
    named = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
    dependencies = "".join(f"<dependency>{named(*jar.split(':'))}</dependency>" for jar in KAFKA)
    project = f"<modelVersion>4.0.0</modelVersion>{named('herdmark', 'broker', 1)}"
    return f"<project>{project}<dependencies>{dependencies}</dependencies></project>"


def _trusted_certificates() -> bytes:
    """Java has its own list, which lacks those that this machine adds, such as a company proxy's."""
    bundle = Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
    with warnings.catch_warnings(action="ignore"):  # about the serial numbers of some old authorities
        certificates = enumerate(x509.load_pem_x509_certificates(bundle))
    named = [pkcs12.PKCS12Certificate(certificate, str(n).encode()) for n, certificate in certificates]
    return pkcs12.serialize_java_truststore(named, serialization.NoEncryption())

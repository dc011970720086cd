"""How each server is set up and started. Secrets go in files and the environment, never in a command line."""

import os
import shutil
import subprocess
import sys
import uuid
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from herdmark.errors import HerdmarkError
from herdmark.stores.objects import write_whole
from herdmark_services.common.broker import MECHANISM
from herdmark_services.common.settings import Port, Settings
from herdmark_services.local import certificates
from herdmark_services.local.processes import Launch
from herdmark_services.local.programs import SERVERS, Tell, conda_programs, kafka_jars

HOST, USER = "127.0.0.1", "herdmark"
SECRETS = ("kafka", "minio", "redis", "postgres", "serve")


def addresses(settings: Settings, secrets: dict[str, str]) -> dict[str, dict[str, Any]]:
    """The settings that point at each local server. The first says where it is."""

    def at(port: Port) -> str:
        return f"{HOST}:{settings.port(port)}"

    return {
        "kafka": {
            "kafka_servers": at(Port.KAFKA),
            "kafka_farm_servers": at(Port.KAFKA_FARMS),
            "kafka_user": USER,
            "kafka_password": secrets["kafka"],
            "kafka_ca": str(settings.platform / "kafka/ca.pem"),
        },
        "minio": {
            "s3_url": f"http://{at(Port.MINIO)}",
            "s3_access_key": USER,
            "s3_secret_key": secrets["minio"],
        },
        "redis": {"redis_url": f"redis://:{secrets['redis']}@{at(Port.REDIS)}"},
        "postgres": {
            "database_url": f"postgresql://{USER}:{secrets['postgres']}@{at(Port.POSTGRES)}/postgres"
        },
        "serve": {"serve_url": f"http://{at(Port.MODELS)}", "serve_token": secrets["serve"]},
    }


@dataclass(frozen=True)
class Servers:
    """Paths in their files are relative to the platform's folder, so that none needs quoting."""

    settings: Settings
    tell: Tell

    def launch(self, name: str) -> Launch:
        servers = {
            "kafka": self._kafka,
            "minio": self._minio,
            "redis": self._redis,
            "postgres": self._postgres,
        }
        if name in servers:
            return servers[name]()
        return herdmark(self.settings, "run", name)

    @property
    def _programs(self) -> Path:
        return conda_programs(self.settings.programs, SERVERS)

    def _kafka(self) -> Launch:
        settings, folder = self.settings, self.settings.platform / "kafka"
        jars = kafka_jars(settings.programs, self._programs, self.tell)
        java: list[str | Path] = [
            self._programs / "bin/java",
            "-Xmx768m",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-Djava.net.preferIPv4Stack=true",
        ]
        java += [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-cp",
            jars / "*",
        ]
        certificates.issue(folder, {HOST, "localhost", settings.kafka_farm_servers.rpartition(":")[0]})
        properties = "".join(f"{key}={value}\n" for key, value in _kafka_properties(settings).items())
        write_whole(folder / "server.properties", properties.encode())
        if not (folder / "data/bootstrap.checkpoint").exists():
            cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            user = f"{MECHANISM}=[name={settings.kafka_user},password={settings.kafka_password}]"
            formatting = "kafka.tools.StorageTool format -c kafka/server.properties"
            formatting += f" --cluster-id={cluster} --add-scram {user}"
            write_whole(folder / "format.args", formatting.encode())
            self._prepare("Kafka", [*java, "@kafka/format.args"])
            (folder / "format.args").unlink()
        return Launch([*java, "kafka.Kafka", "kafka/server.properties"])

    def _minio(self) -> Launch:
        settings, address = self.settings, f"{HOST}:{self.settings.port(Port.MINIO)}"
        (settings.platform / "minio/data").mkdir(parents=True, exist_ok=True)
        command = ["server", "minio/data", "--certs-dir", "minio/certs", "--address", address, "--quiet"]
        user = {"MINIO_ROOT_USER": settings.s3_access_key, "MINIO_ROOT_PASSWORD": settings.s3_secret_key}
        return Launch(
            [self._programs / "bin/minio", *command], user | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        )

    def _redis(self) -> Launch:
        password, port = urlsplit(self.settings.redis_url).password, self.settings.port(Port.REDIS)
        config = f'bind {HOST}\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning\n'
        write_whole(self.settings.platform / "redis.conf", config.encode())
        return Launch([self._programs / "bin/redis-server", "redis.conf"])

    def _postgres(self) -> Launch:
        # PostgreSQL refuses root, so root runs it in a namespace where it is nobody.
        as_user = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] * (os.geteuid() == 0)
        folder, programs = self.settings.platform, self._programs / "bin"
        if not (folder / "postgres").exists():
            shutil.rmtree(folder / "postgres.new", ignore_errors=True)
            write_whole(folder / "password", str(urlsplit(self.settings.database_url).password).encode())
            options = [
                f"--username={USER}",
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--no-locale",
            ]
            self._prepare(
                "PostgreSQL" + " (run herdmark as an ordinary user)" * bool(as_user),
                [*as_user, programs / "initdb", *options, "postgres.new"],
            )
            (folder / "password").unlink()
            (folder / "postgres.new").rename(folder / "postgres")
        (folder / "postgres/postmaster.pid").unlink(missing_ok=True)  # It may name a killed one's zombie.
        options = ["-D", "postgres", "-h", HOST, "-p", str(self.settings.port(Port.POSTGRES)), "-k", ""]
        return Launch([*as_user, programs / "postgres", *options])

    def _prepare(self, what: str, command: list[str | Path]) -> None:
        done = subprocess.run(command, cwd=self.settings.platform, capture_output=True, text=True)
        if done.returncode:
            raise HerdmarkError(f"{what}: could not be set up: {(done.stderr or done.stdout).strip():.500}")


def herdmark(settings: Settings, *arguments: str | Path) -> Launch:
    return Launch(
        [sys.executable, "-m", "herdmark_services.cli", *arguments], {"HERDMARK_HOME": str(settings.home)}
    )


def _kafka_properties(settings: Settings) -> dict[str, object]:
    inner, farms, controller = (
        f"{HOST}:{settings.port(p)}" for p in (Port.KAFKA, Port.KAFKA_FARMS, Port.KAFKA_CONTROLLER)
    )
    user, password, modules = settings.kafka_user, settings.kafka_password, "org.apache.kafka.common.security"
    login = f'required username="{user}" password="{password}"'
    plain = f'{modules}.plain.PlainLoginModule {login} user_{user}="{password}";'
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "log.dirs": "kafka/data",
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "INNER",
        "listeners": f"INNER://{inner},FARMS://{farms},CONTROLLER://{controller}",
        "advertised.listeners": f"INNER://{inner},FARMS://{settings.kafka_farm_servers}",
        "listener.security.protocol.map": "INNER:SASL_SSL,FARMS:SASL_SSL,CONTROLLER:SASL_PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "kafka/broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "kafka/ca.pem",
        "sasl.enabled.mechanisms": MECHANISM,
        "sasl.mechanism.inter.broker.protocol": MECHANISM,
        "listener.name.inner.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule {login};",
        "listener.name.farms.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        # SCRAM's users are kept by the controller, so they cannot be what lets the broker in to it.
        "sasl.mechanism.controller.protocol": "PLAIN",
        "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.controller.plain.sasl.jaas.config": plain,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:{user}",
        "auto.create.topics.enable": "false",
        "log.flush.interval.messages": 1,  # With no second broker, a receipt must mean that it is on disk.
        "log.retention.check.interval.ms": 5000,
        "log.initial.task.delay.ms": 5000,
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 2,
        "offsets.retention.minutes": 365 * 24 * 60,
        "transaction.state.log.replication.factor": 1,
        "group.initial.rebalance.delay.ms": 0,
    }

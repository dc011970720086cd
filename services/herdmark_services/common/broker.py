"""Kafka clients, always over TLS and with SCRAM."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError
from pydantic import BaseModel, ConfigDict, Field, field_validator

from herdmark.errors import UnavailableError
from herdmark_services.common.settings import Secret, Settings

Kind = Literal["frames", "backlog", "depth", "orders", "sightings", "dead"]
LANES: tuple[Kind, ...] = ("frames", "backlog", "depth")  # that a box writes to
MECHANISM = "SCRAM-SHA-512"
SEND_TIMEOUT_S = 25


def topic(kind: Kind, farm: str) -> str:
    return f"{kind}.{farm}"


class Letter(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes]] | None = None


class Broker(BaseModel):
    """Where Kafka is, and who we are to it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    servers: str = Field(pattern=r"^[^\s,/]+:\d{1,5}(, *[^\s,/]+:\d{1,5})*$")
    user: str
    password: Secret
    ca: str | None = None  # a certificate to trust in place of the system's

    @field_validator("ca")
    @classmethod
    def _is_certificate(cls, ca: str | None) -> str | None:
        try:
            ssl.create_default_context(cadata=ca)
        except (ssl.SSLError, TypeError):
            raise ValueError("not a certificate in PEM form") from None
        return ca

    @classmethod
    def of(cls, settings: Settings) -> Self:
        settings.require("kafka_servers", "kafka_user", "kafka_password")
        ca = settings.kafka_ca and settings.kafka_ca.read_text(encoding="utf-8")
        return cls(
            servers=settings.kafka_servers, user=settings.kafka_user, password=settings.kafka_password, ca=ca
        )

    def producer(self, patience_s: int = SEND_TIMEOUT_S) -> KafkaProducer:
        timeouts = {"request_timeout_ms": 1000 * (patience_s - 5), "delivery_timeout_ms": 1000 * patience_s}
        # Several pictures to a round trip, and room for the largest with a dead letter's headers on it.
        sizes = {"batch_size": 2**18, "max_request_size": 2**21}
        return KafkaProducer(**self._options(), **timeouts, **sizes, max_block_ms=5000)

    def consumer(self, **options: Any) -> KafkaConsumer:
        return KafkaConsumer(
            **self._options(), enable_auto_commit=False, auto_offset_reset="earliest", **options
        )

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        with self.reached():
            client = KafkaAdminClient(**self._options())
            try:
                yield client
            finally:
                client.close()

    @contextmanager
    def reached(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise UnavailableError(f"Kafka at {self.servers}: {error!s:.300}") from None

    def deliver(self, producer: KafkaProducer, letters: Iterable[Letter]) -> None:
        """Returns only when Kafka has them all: a failed send shows nowhere but in its future."""
        with self.reached():
            for receipt in [producer.send(**letter._asdict()) for letter in letters]:
                receipt.get(SEND_TIMEOUT_S)

    def _options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": [server.strip() for server in self.servers.split(",")],
            "security_protocol": "SASL_SSL",
            "ssl_context": ssl.create_default_context(cadata=self.ca),
            "sasl_mechanism": MECHANISM,
            "sasl_plain_username": self.user,
            "sasl_plain_password": self.password,
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
        }

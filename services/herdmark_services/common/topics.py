"""What a farm has in Kafka: topics, a user, its rights and its quota."""

import secrets

from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
    UserScramCredentialUpsertion,
)
from kafka.errors import KafkaError, NoError
from kafka.protocol.admin import AlterClientQuotasRequest

from herdmark_services.common.broker import LANES, MECHANISM, Kind, topic
from herdmark_services.common.settings import DAY_S, HOUR_S, Settings


def user_of(farm: str) -> str:
    return f"farm.{farm}"


def provide(admin: KafkaAdminClient, settings: Settings, farm: str) -> None:
    """Creates what is missing, and brings retention and quota in line with the settings."""
    configs, existing = _topic_configs(settings, farm), set(admin.list_topics())
    missing = {
        name: {
            "num_partitions": 1
            if name in (topic("dead", farm), topic("orders", farm))
            else settings.partitions,
            "configs": config,
        }
        for name, config in configs.items()
        if name not in existing
    }
    if missing:
        admin.create_topics(missing, wait_for_metadata=True)
    admin.alter_configs(
        [ConfigResource("TOPIC", name, config) for name, config in configs.items()], incremental=True
    )
    _set_quota(admin, farm, settings.farm_quota_mbit * 1e6 / 8)


def admit(admin: KafkaAdminClient, farm: str, password: str) -> None:
    grant(admin, farm)
    _set_password(admin, farm, password)


def grant(admin: KafkaAdminClient, farm: str) -> None:
    rights = [
        *((ACLOperation.WRITE, ResourcePattern(ResourceType.TOPIC, topic(lane, farm))) for lane in LANES),
        (ACLOperation.READ, ResourcePattern(ResourceType.TOPIC, topic("sightings", farm))),
        (ACLOperation.READ, ResourcePattern(ResourceType.TOPIC, topic("orders", farm))),
        (
            ACLOperation.READ,
            ResourcePattern(ResourceType.GROUP, f"{user_of(farm)}.", ACLResourcePatternType.PREFIXED),
        ),
    ]
    acls = [ACL(f"User:{user_of(farm)}", "*", right, ACLPermissionType.ALLOW, what) for right, what in rights]
    for failure in admin.create_acls(acls)["failed"]:
        raise failure


def revoke(admin: KafkaAdminClient, farm: str) -> None:
    """The rights go first, because a box that is connected already is not asked for its password again."""
    user, anything = user_of(farm), ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    for _, _, failure in admin.delete_acls(
        [ACLFilter(f"User:{user}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything)]
    ):
        if failure is not NoError:
            raise failure
    # Not deleted: Kafka 4.3 can forget every user when it starts from a log in which one was deleted.
    _set_password(admin, farm, secrets.token_urlsafe(32))


def withdraw(admin: KafkaAdminClient, settings: Settings, farm: str) -> None:
    _set_quota(admin, farm, None)
    if names := _topic_configs(settings, farm).keys() & set(admin.list_topics()):
        admin.delete_topics(list(names))


def _topic_configs(settings: Settings, farm: str) -> dict[str, dict[str, str]]:
    retention_s: dict[Kind, float] = {
        **dict.fromkeys(LANES, settings.frame_retention_hours * HOUR_S),
        "sightings": settings.sighting_retention_days * DAY_S,
        "dead": settings.dead_letter_retention_days * DAY_S,
    }
    orders = {topic("orders", farm): {"cleanup.policy": "compact"}}  # A box may be away for months.
    return orders | {
        topic(kind, farm): {
            "retention.ms": str(round(1000 * seconds)),
            "segment.ms": str(round(1000 * seconds / 12)),  # Kafka deletes only whole segments.
            "message.timestamp.type": "LogAppendTime",  # A box's clock decides nothing.
            "compression.type": "uncompressed",  # so that the size limit holds for what ingest must read
            "max.message.bytes": str(2**21 if kind == "dead" else 2**20),
        }
        for kind, seconds in retention_s.items()
    }


def _set_password(admin: KafkaAdminClient, farm: str, password: str) -> None:
    change = UserScramCredentialUpsertion(user_of(farm), MECHANISM, password)
    for failure in filter(None, admin.alter_user_scram_credentials([change]).values()):
        raise KafkaError(failure)


def _set_quota(admin: KafkaAdminClient, farm: str, bytes_per_s: float | None) -> None:
    """kafka-python has the request for this, but no method."""
    entry = AlterClientQuotasRequest.EntryData
    rates = [
        entry.OpData(key=key, value=float(round(bytes_per_s or 0)), remove=bytes_per_s is None)
        for key in ("producer_byte_rate", "consumer_byte_rate")
    ]
    user = entry.EntityData(entity_type="user", entity_name=user_of(farm))
    request = AlterClientQuotasRequest(entries=[entry(entity=[user], ops=rates)], validate_only=False)
    for result in admin._manager.run(admin._manager.send, request).entries:
        if result.error_code:
            raise KafkaError(result.error_message)

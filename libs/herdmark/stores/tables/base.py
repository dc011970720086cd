"""What every table has, and the farm."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Integer,
    MetaData,
    TypeDecorator,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Whole = BigInteger().with_variant(Integer(), "sqlite")  # 64 bits in both


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: UtcTime, dict[str, Any]: JSON(none_as_null=True), int: Whole}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)


class OfFarm:
    farm_id: Mapped[int] = mapped_column(ForeignKey("farms.id"), index=True, sort_order=-1)


class WithView:
    behaviour: Mapped[str]
    side: Mapped[str | None]
    orientation: Mapped[float | None]


class FarmRow(Row):
    __tablename__ = "farms"
    name: Mapped[str] = mapped_column(unique=True)
    prefix: Mapped[str] = mapped_column(unique=True)  # of its objects: a name never becomes a path
    models: Mapped[dict[str, Any]]  # family → key of the farm's own copy of the weights
    revision: Mapped[int] = mapped_column(default=0)  # rises whenever matching would see something else
    provisionals: Mapped[int] = mapped_column(default=0)  # how many provisional names were given out
    slug: Mapped[str | None] = mapped_column(unique=True)  # its id on the platform, as in its topics' names
    time_zone: Mapped[str | None]
    # "joining" until it has its topics, then "open". Once "moved" or "removed", this row is all that is left.
    state: Mapped[str] = mapped_column(server_default="open")
    crop_bytes: Mapped[int] = mapped_column(server_default="0")
    # family → the keys that were live before, oldest first. None is the teacher, or no pose network.
    earlier_models: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    shares: Mapped[bool] = mapped_column(server_default=false())  # its pictures, for a model of many farms
    reviewed_at: Mapped[datetime | None]  # when its alerts were last worked out
    judged: Mapped[int] = mapped_column(server_default="0")  # animals, of whom enough was seen then

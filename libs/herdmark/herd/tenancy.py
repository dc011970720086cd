"""All that is one farm's own: moving it to other stores, and erasing it."""

from functools import cache
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, Table, delete, insert, select
from sqlalchemy.orm import Session

from herdmark.gallery.manifest import Chunk
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import MODALITIES
from herdmark.stores.forms import Stores, embedded
from herdmark.stores.objects import kind_of
from herdmark.stores.tables import (
    Adaptation,
    Delivery,
    Errand,
    Event,
    FarmRow,
    GalleryVersion,
    Key,
    Login,
    Row,
    Webhook,
)

# Each after those that it points at.
FARMS, *OWNED = (table for table in Row.metadata.sorted_tables if table is not Adaptation.__table__)
BATCH = 500


def erase(stores: Stores, row: FarmRow) -> None:
    """Leaves only the farm's own row. If it is interrupted it can be run again."""
    with stores.writing() as session:
        for table in reversed(OWNED):
            session.execute(delete(table).where(_owned_by(row.id, table)))
    objects = stores.objects(row.prefix)
    for modality in MODALITIES:
        stores.shelf(row.prefix, objects, modality).clear()
    objects.clear()


def copy_to(stores: Stores, session: Session, books: Books) -> FarmRow:
    """Rows get new ids there, in the same order."""
    objects = stores.objects(books.row.prefix)
    for key in books.farm.objects:
        if kind_of(key) not in ("manifests", "chunks"):
            objects.put(kind_of(key), books.farm.objects.get(key))
    new_ids: dict[str, dict[int, int]] = {}
    for table in (FARMS, *OWNED):
        new_ids[table.name] = _copy_rows(table, books, session, new_ids)
    row = session.get_one(FarmRow, new_ids[FARMS.name][books.farm.id])
    _copy_galleries(books.farm, Books(Farm(stores, row), session, row), new_ids["gallery_references"])
    return row


def copy_home(books: Books, home: Path) -> None:
    """As an embedded farm, without what would let anyone in or send anything out."""
    stores = embedded(home)
    with stores.writing() as session:
        row = copy_to(stores, session, books)
        row.slug, row.shares = None, False
        session.connection().exec_driver_sql("PRAGMA secure_delete = ON")
        for kind in (Login, Key, Delivery, Webhook, Errand, Event):
            session.execute(delete(kind))
    stores.database.dispose()


def _owned_by(farm_id: int, table: Table) -> ColumnElement[bool]:
    if table is FARMS:
        return table.c.id == farm_id
    if "farm_id" in table.c:
        return table.c.farm_id == farm_id
    column = next(column for column in table.c if column.foreign_keys and not column.nullable)
    [parent] = (key.column.table for key in column.foreign_keys)
    return column.in_(select(parent.c.id).where(_owned_by(farm_id, parent)))


def _copy_rows(
    table: Table, books: Books, target: Session, new_ids: dict[str, dict[int, int]]
) -> dict[int, int]:
    parents = {key.parent.name: new_ids[key.column.table.name] for key in table.foreign_keys}
    pointed_at = any(key.column.table is table for other in OWNED for key in other.foreign_keys)
    own = select(table).where(_owned_by(books.farm.id, table)).order_by(table.c.id)
    inserting = insert(table).returning(table.c.id, sort_by_parameter_order=True)
    ids: dict[int, int] = {}
    for batch in books.session.execute(own.execution_options(yield_per=BATCH)).mappings().partitions():
        rows = [{**row, **{name: new.get(row[name]) for name, new in parents.items()}} for row in batch]
        old = [row.pop("id") for row in rows]
        made = target.scalars(inserting, rows).all()
        if pointed_at:
            ids.update(zip(old, made, strict=True))
    return ids


def _copy_galleries(source: Farm, target: Books, references: dict[int, int]) -> None:
    """Chunks and manifests hold the ids of references, so they are written anew."""
    objects = target.farm.objects

    @cache
    def copied(modality: str, key: str) -> str:
        held = Chunk.load(source.shelves[modality], key)
        renumbered = np.array([references[old] for old in held.references.tolist()])
        return Chunk(renumbered, held.embeddings).save(objects)

    for version in target.session.scalars(select(GalleryVersion).filter_by(farm_id=target.farm.id)):
        manifest = source.manifest(version.modality, version.manifest)
        chunks = {
            copied(version.modality, key): [references[old] for old in held]
            for key, held in manifest.chunks.items()
        }
        version.manifest = manifest.model_copy(update={"chunks": chunks}).save(objects)

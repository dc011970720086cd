"""What the monthly job did for one farm."""

from herdmark.herd import galleries, registry
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline.drift import drifts
from herdmark.report.pages import page
from herdmark.stores.tables import Turn


def monthly_page(books: Books, turn: Turn, modality: Modality, state: str, note: str) -> str:
    return page(
        "monthly.html",
        farm=books.farm.name,
        turn=turn,
        modality=modality,
        state=state,
        note=note,
        model=registry.numbered(books, turn.model) if turn.model else None,
        version=galleries.current(books, modality),
        drifts=drifts(books) if modality == "coat" else {},
    )

"""What the monthly job did for one farm."""

from herdmark.herd import galleries, registry
from herdmark.herd.farm import Books
from herdmark.pipeline.drift import drifts
from herdmark.report.pages import page
from herdmark.stores.tables import Turn


def monthly_page(books: Books, turn: Turn, state: str, note: str) -> str:
    return page(
        "monthly.html",
        farm=books.farm.name,
        turn=turn,
        state=state,
        note=note,
        model=registry.numbered(books, turn.model) if turn.model else None,
        version=galleries.current(books),
        drifts=drifts(books),
    )

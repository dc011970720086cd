"""The record that the monthly job keeps of each farm's turn, so that a kill or a fault stops no other's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd import turns
from herdmark.herd.farm import Farm, FarmGoneError
from herdmark.modalities import Modality
from herdmark.report.monthly import monthly_page
from herdmark.stores.tables import Turn, now

MOST_BROKEN_OFF = 5


@dataclass(kw_only=True)
class TakingTurns:
    modality: Modality = "coat"
    _turns: dict[Farm, Turn] = field(default_factory=dict)  # each farm's newest

    def _require_hope(self, turn: Turn) -> None:
        if turn.broken_off >= MOST_BROKEN_OFF:
            cause = turn.note or "the job was killed, perhaps for want of memory"
            raise HerdmarkError(f"it was broken off {turn.broken_off} times: {cause}")

    def _note(self, farm: Farm, state: turns.State, note: str) -> None:
        with farm.reading() as books:
            page = monthly_page(books, self._turns[farm], self.modality, state, note)
        report = farm.objects.put("reports", page.encode())
        self._record(farm, state=state, note=note, report=report, snapshot=None, changed_at=now())

    def _record(self, farm: Farm, **values: object) -> None:
        with farm.writing() as books:
            turn = self._turns[farm] = books.session.get_one(Turn, self._turns[farm].id)
            for name, value in values.items():
                setattr(turn, name, value)

    @contextmanager
    def _counted(self, *farms: Farm) -> Iterator[None]:
        """A step that kills the job every time must not hold up the other farms for ever."""

        def count(more: int) -> None:
            for farm in farms:
                with suppress(FarmGoneError):
                    self._record(farm, broken_off=self._turns[farm].broken_off + more)

        count(1)
        yield
        count(-1)

    @contextmanager
    def _failing_alone(self, farm: Farm) -> Iterator[None]:
        """Whatever is wrong with this farm, the others go on. A server that is away stops the job."""
        try:
            yield
        except UnavailableError:
            raise
        except Exception as error:
            with suppress(FarmGoneError):
                self._fail(farm, in_words(error))

    def _fail(self, farm: Farm, note: str) -> None:
        if farm not in self._turns or self._turns[farm].state not in turns.OPEN:
            with farm.writing() as books:
                self._turns[farm] = books.add(
                    Turn(farm_id=farm.id, modality=self.modality, month=turns.this_month(), state="failed")
                )
        self._note(farm, "failed", note)


def in_words(error: Exception) -> str:
    return str(error) if isinstance(error, HerdmarkError) else f"{type(error).__name__}: {error}"[:300]

"""What the gate asks of an embedding model, on known animals and on tracks."""

from herdmark.evaluation.herds import Showing
from herdmark.training.gate import KEPT_SHARE, Check

MOST_STRANGERS = 0.05  # of those who meet a whole herd
MOST_MISTAKEN = 0.01  # of the pairs of two animals


def on_animals(evidence: str, live: Showing, new: Showing) -> Check:
    veto = _veto(live, new, MOST_STRANGERS)
    return Check(
        evidence=evidence, measure="the share named correctly", live=live.merit, new=new.merit, veto=veto
    )


def on_tracks(evidence: str, live: Showing, new: Showing) -> Check:
    veto = _veto(live, new, MOST_MISTAKEN)
    return Check(
        evidence=evidence, measure="the share known again", live=live.merit, new=new.merit, veto=veto
    )


def _veto(live: Showing, new: Showing, tolerated: float) -> str | None:
    if new.strangers > max(tolerated, live.strangers):
        return f"it names {new.strangers:.0%} of strangers"
    # A model that names strangers too is sure of everything, and is no measure of that.
    if not new.named or (live.strangers <= tolerated and new.named < KEPT_SHARE * live.named):
        return f"it is sure enough to name only {new.named:.0%}"
    return None

"""No model goes live unless it measures better than the one that it would replace."""

from pydantic import BaseModel

NOISE = 0.02  # by which it may fall short on one kind of evidence, if it makes that up on another
KEPT_SHARE = 0.7  # of the live model's answers, that it must still be sure enough to give


class Check(BaseModel):
    evidence: str
    measure: str
    live: float
    new: float
    veto: str | None = None  # a harm that the measure does not show


class Verdict(BaseModel):
    checks: list[Check]

    @property
    def passed(self) -> bool:
        gains = [check.new - check.live for check in self.checks]
        return (
            bool(gains) and min(gains) >= -NOISE and sum(gains) > 0 and not any(c.veto for c in self.checks)
        )

    def __str__(self) -> str:
        findings = (
            f"on {c.evidence}, {c.measure} is {c.new:.3f} against {c.live:.3f}"
            + (f", but {c.veto}" if c.veto else "")
            for c in self.checks
        )
        return "; ".join(findings) or "there is too little to measure it on"

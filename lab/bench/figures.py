"""A measured figure, what it is set beside, and whether it meets its target."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

COLUMNS = ("work", "doorward", "beside", "ratio", "target", "")


class Target(NamedTuple):
    kind: Literal["faster", "within", "at most", "at least"]
    """The first two bound the ratio to the peer, and the others the figure itself."""
    bound: float


class Peer(NamedTuple):
    name: str
    value: float | None = None
    """None if it could not be run."""


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    peer: Peer | None = None
    target: Target | None = None

    @property
    def ratio(self) -> float | None:
        """The peer's over ours where ours should be faster; else ours over the peer's."""
        if not self.peer or self.peer.value is None:
            return None
        faster = self.target and self.target.kind == "faster"
        return self.peer.value / self.value if faster else self.value / self.peer.value

    @property
    def verdict(self) -> Literal["", "met", "MISSED", "not measured"]:
        if not self.target:
            return ""
        kind, bound = self.target
        judged = self.ratio if kind in ("faster", "within") else self.value
        if judged is None:
            return "not measured"
        return "met" if (judged >= bound if kind in ("faster", "at least") else judged <= bound) else "MISSED"

    def row(self) -> tuple[str, ...]:
        beside = ratio = target = ""
        if self.peer:
            beside = self.peer.name + ("" if self.peer.value is None else f": {self._text(self.peer.value)}")
        if self.ratio is not None:
            ratio = f"{_rounded(self.ratio)}x"
        match self.target:
            case ("faster", bound):
                ratio, target = ratio and f"{ratio} faster", f"{bound:g}x faster"
            case ("within", bound):
                target = f"within {bound:g}x"
            case (kind, bound):
                target = f"{kind} {self._text(bound)}"
        return self.work, self._text(self.value), beside, ratio, target, self.verdict

    def _text(self, value: float) -> str:
        return f"{_rounded(value)} {self.unit}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"

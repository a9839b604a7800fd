"""What a reward is: a number for any translation of a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from backtalk.feedback.aggregation import Rated


@dataclass(frozen=True)
class RewardContext:
    """A source, with whatever its translations can be held against."""

    source: str
    references: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()


class Reward(Protocol):
    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str], /) -> list[float]:
        """Return the reward of each translation for its goal. Higher is better."""


@runtime_checkable
class LearnedReward(Reward, Protocol):
    """A reward that can go on learning from ratings while it is in use."""

    def update(self, rated: Sequence[Rated]) -> None: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

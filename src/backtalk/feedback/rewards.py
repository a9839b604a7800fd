"""The interface of a reward function, which gives a number to any translation of a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from backtalk.feedback.aggregation import Rated


@dataclass(frozen=True)
class RewardContext:
    """A source, with the references and search queries against which its translations can be scored."""

    source: str
    references: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()


class Reward(Protocol):
    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str], /) -> list[float]:
        """Return the reward of each translation in its context. Higher is better."""


@runtime_checkable
class LearnedReward(Reward, Protocol):
    """A reward function that can continue to learn from ratings while it is in use."""

    def update(self, rated: Sequence[Rated]) -> None: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

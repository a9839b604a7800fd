"""Decoding for several steps of training at once, since one step's batch is too small to decode efficiently."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

from backtalk.learning.training.method import ItemT, Method, TargetT
from backtalk.learning.training.step import Step

ResultT = TypeVar("ResultT")


class DecodingMethod(Method[TargetT, ItemT], Generic[TargetT, ItemT, ResultT]):
    """A method that trains on what a model decodes. A result must consist of plain values, as checkpoints hold it."""

    single_pass = True

    _decoded: dict[Hashable, ResultT] | None = None

    @abstractmethod
    def key(self, item: ItemT) -> Hashable:
        """Return a plain value that tells the item from the method's other items."""

    @abstractmethod
    def decode(self, step: Step, items: Sequence[ItemT]) -> Sequence[ResultT]:
        """Return a result for each item."""

    def decoded(self, step: Step, batch: Sequence[ItemT]) -> list[ResultT]:
        """Return the result for each item of the batch. If one is lacking, the upcoming items are decoded too."""
        known = self._decoded or {}
        if any(self.key(item) not in known for item in batch):
            items = [*batch, *step.upcoming]
            known = self._decoded = dict(zip(map(self.key, items), self.decode(step, items), strict=True))
        return [known[self.key(item)] for item in batch]

    def state_dict(self) -> dict[str, Any]:
        return {"decoded": self._decoded}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._decoded = state.get("decoded")

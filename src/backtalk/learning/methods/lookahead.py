"""Decoding for several steps of training at once, since one step's batch is too small to decode efficiently."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from backtalk.learning.methods.lines import LineItem, LineTarget
from backtalk.learning.training.method import Method
from backtalk.learning.training.step import Step


class DecodingMethod(Method[LineTarget, LineItem]):
    """A method that trains on what a model decodes for each source."""

    single_pass = True

    _decoded: dict[str, list[list[int]]] | None = None

    @abstractmethod
    def decode(self, step: Step, items: Sequence[LineItem]) -> Sequence[list[list[int]]]:
        """Return for each line the tokens of each sentence's output."""

    def decoded(self, step: Step, batch: Sequence[LineItem]) -> list[list[int]]:
        """Return the outputs of the batch's sentences. If a line is lacking, the upcoming lines are decoded too."""
        known = self._decoded or {}
        if any(item.context.source not in known for item in batch):
            items = [*batch, *step.upcoming]
            sources = (item.context.source for item in items)
            known = self._decoded = dict(zip(sources, self.decode(step, items), strict=True))
        return [ids for item in batch for ids in known[item.context.source]]

    def state_dict(self) -> dict[str, Any]:
        return {"decoded": self._decoded}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._decoded = state.get("decoded")

"""The one thread that runs a project's local models. Requests share its batches, and long ones take turns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from backtalk.models.batching import by_tokens
from backtalk.server.batching import Batcher

# These sizes are in characters of greedy search. A call that is not short never shares a batch with a short one.
_SHORT_SIZE, _PIECE_SIZE, _BATCH_SIZE = 300, 1000, 4000
_MAX_WAIT_SECONDS = 0.02

ItemT = TypeVar("ItemT", bound=tuple[str, *tuple[Any, ...]])
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Operation(Generic[ItemT, ResultT]):
    """Something that a model does for each of a list of items. An item is a hashable tuple that starts with its text.

    Attributes:
        key: everything but the item that a result depends on. Calls with equal keys can share a batch.
        cost: the time for a character, in multiples of that of greedy search.
    """

    key: Hashable
    run: Callable[[list[ItemT]], Sequence[ResultT]]
    cost: int = 1


@dataclass(frozen=True)
class _Piece:
    operation: Operation[Any, Any]
    items: list[Any]
    is_short: bool


class ModelQueue:
    def __init__(self) -> None:
        self.batcher = Batcher[_Piece, list[Any]](
            "translation",
            _run_batch,
            None,
            _BATCH_SIZE,
            _MAX_WAIT_SECONDS,
            group=lambda piece: (piece.operation.key, piece.is_short),
        )

    def run(self, operation: Operation[ItemT, ResultT], items: Sequence[ItemT]) -> list[ResultT]:
        """Return each item's result. A piece is queued only after the one before it is done, so others get a turn."""
        sizes = [operation.cost * (len(item[0]) + 1) for item in items]
        is_short, results = sum(sizes) <= _SHORT_SIZE, dict[int, ResultT]()
        # A batch takes as many steps as its longest output, so a piece has items of similar length.
        order = sorted(range(len(items)), key=sizes.__getitem__)
        for places in by_tokens(order, sizes, _PIECE_SIZE):
            piece = _Piece(operation, [items[at] for at in places], is_short)
            results.update(
                zip(places, self.batcher.submit(piece, sum(sizes[at] for at in places)).result(), strict=True)
            )
        return [results[at] for at in range(len(items))]


def _run_batch(pieces: list[_Piece]) -> list[list[Any]]:
    if not pieces:
        return []
    items = list(dict.fromkeys(item for piece in pieces for item in piece.items))
    results = dict(zip(items, pieces[0].operation.run(items), strict=True))
    return [[results[item] for item in piece.items] for piece in pieces]

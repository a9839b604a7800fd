"""The first process: it shares out the work, and keeps the helpers' copies of the weights up to date."""

import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, distributed
from torch.utils.weak import WeakIdKeyDictionary

from backtalk.models.team.launch import shards_weights
from backtalk.models.team.link import Link, Message, Parcel, go_back, work_on
from backtalk.models.team.shards import sharding
from backtalk.models.translator import Searcher

if TYPE_CHECKING:
    from backtalk.models.policy import Policy


class Team:
    current: ClassVar["Team | None"] = None

    def __init__(self, link: Link):
        self._link, self.size, self.sharded = link, link.size, shards_weights()
        self._numbers = count()
        self._policies: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        # By tensor: its key, and the version that the helpers have.
        self._tensors: Any = WeakIdKeyDictionary()
        self._wholes: dict[int, Tensor] = {}
        self._graphs: list[Tensor] = []
        self._results: list[list[Tensor]] = []
        # Within an exchange the helpers hear no order. They notice when this process ends.
        self._midway = False

    @classmethod
    @contextmanager
    def leading(cls) -> Iterator[None]:
        """Meet the helpers, which then join every training until the block ends."""
        link = Link()
        cls.current = team = cls(link)
        try:
            yield
        finally:
            cls.current = None
            # If a helper has died, the error that says so is on its way already.
            with suppress(RuntimeError):
                if not team._midway:
                    link.tell(Message("stop"))
                    link.close()

    @contextmanager
    def running(self, policy: "Policy") -> Iterator[None]:
        """Share the policy's work. Its layers, and which of them train, must not change meanwhile."""
        with ExitStack() as stack:
            if self.sharded:
                self._wholes = stack.enter_context(sharding(policy.model, self._link.device))
            policy.team = self
            try:
                yield
            finally:
                policy.team, self._wholes = None, {}
                self._policies.clear()
                self._tensors.clear()

    def map(self, function: Callable[..., Any], shares: Sequence[Sequence[Any]], *, keep: bool = False) -> list[Any]:
        """Call the function in each process with its share of arguments, which may hold policies.

        With `keep` each result is a tensor, and `backward` carries its gradient on to the weights.
        """
        self._send("run", (function, shares, keep))
        results = self._link.collect(work_on(function, shares[0], self._graphs, keep))
        self._midway = False
        if keep:
            self._results.append([result.requires_grad_() for result in results])
        return results

    def backward(self, policy: "Policy") -> None:
        """Call this after the loss's own backward pass. The sum over all processes is added to the gradients."""
        gradients = [[results[rank].grad for results in self._results] for rank in range(self.size)]
        self._results.clear()
        self._send("backward", (policy, gradients))
        go_back(self._graphs, gradients[0])
        for weight in policy.model.parameters():
            if weight.requires_grad:
                distributed.reduce(total := torch.zeros_like(weight), 0)
                # Through autograd, so that a hook on the weight sees it.
                weight.backward(total)
        self._midway = False

    def _send(self, order: Any, work: object) -> None:
        new: dict[int, bytes] = {}
        due: dict[int, Tensor] = {}

        def refer_to_tensor(tensor: object) -> int | None:
            if not isinstance(tensor, Tensor):
                return None
            key, version = self._tensors.get(tensor) or (next(self._numbers), None)
            self._tensors[tensor] = key, tensor._version
            if version != tensor._version:
                due[key] = tensor
            return int(key)

        def refer_to_policy(policy: Any) -> int | None:
            if not isinstance(policy, Searcher):
                return None
            own: Any = policy
            if policy not in self._policies:
                self._policies[policy] = number = next(self._numbers)
                new[number] = _pickled(own.bare(), refer_to_tensor)
            for tensor in chain(own.model.parameters(), own.model.buffers()):
                refer_to_tensor(tensor)
            return self._policies[policy]

        pickled = _pickled(work, refer_to_policy)
        sent = {key: self._wholes.get(id(tensor), tensor) for key, tensor in due.items()}
        parcels = [
            Parcel(key, sent[key].shape, tensor.dtype, _trains(tensor), id(tensor) in self._wholes)
            for key, tensor in due.items()
        ]
        policies = {number: new.get(number) for number in self._policies.values()}
        self._midway = True
        self._link.tell(Message(order, pickled, policies, parcels))
        for parcel in parcels:
            distributed.broadcast(sent[parcel.key].detach().to(self._link.device, parcel.dtype).contiguous(), 0)


def _trains(tensor: Tensor) -> bool | None:
    return tensor.requires_grad if isinstance(tensor, torch.nn.Parameter) else None


def _pickled(value: object, refer: Callable[[Any], int | None]) -> bytes:
    """What `refer` gives a number for is left out."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, each: object) -> int | None:
            return refer(each)

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()

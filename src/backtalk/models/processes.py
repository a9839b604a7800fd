"""The processes that train a model together, and the collectives that they use.

Every process must call the same collectives in the same order. With a single process, they return their argument.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from backtalk.models.launch import process_count, shards_weights

T = TypeVar("T")

# The other processes wait for as long as the first one reads feedback, computes rewards or judges.
_LONGEST_WAIT = timedelta(days=7)


@dataclass(frozen=True)
class Processes:
    """This process's place among those that train together.

    Attributes:
        sharded: FSDP spreads the frozen weights over the processes, so all of them must run every forward pass.
        accelerator: the `Accelerator`, if there are several processes.
        cpu_group: carries Python objects, with a long timeout. Tensors go through the default group.
    """

    rank: int = 0
    count: int = 1
    sharded: bool = False
    accelerator: Any = None
    cpu_group: Any = None

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> torch.device:
        return torch.device(self.accelerator.device if torch.cuda.is_available() else "cpu")

    def broadcast(self, value: T | None) -> T:
        """Return the first process's `value` in every process."""
        values: list[Any] = [value]
        if self.count > 1:
            distributed.broadcast_object_list(values, 0, self.cpu_group)
        received: T = values[0]
        return received

    def gather(self, value: T) -> list[T]:
        """Return every process's `value`, in the order of their ranks."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, self.cpu_group)
        return values

    def map_items(self, function: Callable[[Sequence[Any]], list[T]], items: Sequence[Any]) -> list[T]:
        """Return `function(items)`, which has a result for each item. Each process computes a share of the results.

        With sharded weights, each computes them all: decoding takes more steps for some items than for others.
        """
        if self.count == 1 or self.sharded:
            return function(items)
        shares = self.gather(function(items[self.rank :: self.count]))
        return [shares[index % self.count][index // self.count] for index in range(len(items))]

    def map_rows(self, function: Callable[[slice], Tensor], row_count: int) -> Tensor:
        """Return the [B, N] result of `function` for all rows. Each process calls it on a slice of the rows.

        Every process goes on to compute the same loss from the result, and backpropagates through its own rows only.
        DDP averages the processes' gradients, so they are multiplied by the number of processes to give the sum.
        """
        if self.count == 1:
            return function(slice(None))
        bounds = list(pairwise(rank * row_count // self.count for rank in range(self.count + 1)))
        start, stop = bounds[self.rank]
        # A process without a row computes one and drops it, so that it takes part in the collectives of DDP and FSDP.
        local = function(slice(start, max(stop, start + 1)))[: stop - start]
        if local.requires_grad:
            local.register_hook(lambda gradient: gradient * self.count)
        padded = torch.nn.functional.pad(local.detach(), (0, 0, 0, -(-row_count // self.count) - len(local)))
        gathered = [torch.empty_like(padded) for _ in bounds]
        distributed.all_gather(gathered, padded)
        gathered[self.rank] = local
        return torch.cat([rows[: stop - start] for rows, (start, stop) in zip(gathered, bounds, strict=True)])


SINGLE_PROCESS = Processes()


@cache
def launched_processes() -> Processes:
    """Return the processes that were launched together with this one. The first call connects to them."""
    if process_count() == 1:
        return SINGLE_PROCESS
    from accelerate import Accelerator, DistributedDataParallelKwargs
    from accelerate.utils import patch_environment

    # The trained weights always go to DDP. FSDP gets only the frozen layers: see `models.sharding`.
    with patch_environment(accelerate_use_fsdp="false"):
        accelerator = Accelerator(
            cpu=not torch.cuda.is_available(),
            mixed_precision="no",
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
    cpu_group = distributed.new_group(backend="gloo", timeout=_LONGEST_WAIT)
    return Processes(accelerator.process_index, accelerator.num_processes, shards_weights(), accelerator, cpu_group)

"""Putting a policy under torch's DistributedDataParallel (DDP), through `Accelerator.prepare`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from backtalk.models.policy import Policy
from backtalk.models.processes import SINGLE_PROCESS, Processes
from backtalk.models.sharding import sharded


class _LossModule(nn.Module):
    """Shows DDP a whole step as one forward call, however often the method samples from the model and scores with it.

    It holds all of the model's tensors that FSDP does not. DDP begins by copying them from the first process, and
    then averages the gradients of those that are trained.
    """

    def __init__(self, model: nn.Module):
        super().__init__()
        weights = [weight for weight in model.parameters() if not isinstance(weight, DTensor)]
        # The buffers are constant. As parameters they are copied once, and not before every step.
        buffers = [nn.Parameter(buffer, requires_grad=False) for buffer in model.buffers()]
        self.tensors = nn.ParameterList([*weights, *buffers])

    def forward(self, compute_loss: Callable[[], Tensor]) -> Tensor:
        return compute_loss()


@contextmanager
def data_parallel(policy: Policy, processes: Processes) -> Iterator[nn.Module]:
    """Within the block, the processes share the policy's work. Yields the module that must compute each step's loss."""
    with sharded(policy.model, policy.dtype, processes.device) if processes.sharded else nullcontext():
        policy.processes = processes
        try:
            yield processes.accelerator.prepare(_LossModule(policy.model), device_placement=[False])
        finally:
            policy.processes = SINGLE_PROCESS
            processes.accelerator.free_memory()

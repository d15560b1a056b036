"""The processes of one run. accelerate joins them; only the first touches the output folder."""

import atexit
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from spac.core.errors import SpacError
from spac.core.processes import own_cores, process_rank
from spac.models.devices import choose_device

Result = TypeVar("Result")


def _leave_group() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


class Ranks:
    """This process's place among the others."""

    def __init__(self, device: str | None = None) -> None:
        self.device = choose_device(device)
        self.index, self.count = 0, process_rank().of
        if self.count > 1:
            from accelerate import PartialState  # a second to import

            state = PartialState(cpu=self.device.type == "cpu")
            atexit.register(_leave_group)
            if state.num_processes != self.count:
                raise SpacError(f"{self.count} processes were started, but accelerate joined {state.num_processes}.")
            self.device, self.index = state.device, state.process_index

    @property
    def first(self) -> bool:
        return self.index == 0

    def default_workers(self) -> int:
        """Processes that make crops for this one. A CPU that trains has no core to spare."""
        if self.device.type == "cpu" or sys.platform != "linux":
            return 0
        return min(8, max(1, own_cores() - 1))

    def on_first(self, work: Callable[[], Result]) -> Result:
        """Run `work` in the first process, and give its result, or its refusal, to all."""
        if self.count == 1:
            return work()
        from accelerate.utils import broadcast_object_list

        outcome: Result | SpacError | None = None
        try:
            outcome = work() if self.first else None
        except SpacError as error:
            outcome = error
        [shared] = broadcast_object_list([outcome])
        if isinstance(shared, SpacError):
            raise shared
        return shared

    def average(self, tensors: Sequence[torch.Tensor]) -> None:
        """Replace each tensor with its mean over the processes.

        Used on gradients in place of DistributedDataParallel, which cannot follow blocks that thaw during a run.
        """
        if self.count > 1:
            from accelerate.utils import reduce

            means = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "mean")
            for tensor, mean in zip(tensors, means.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def agree(self, value: float) -> float:
        """The mean of every process's value."""
        if self.count == 1:
            return value
        values = torch.tensor([value], device=self.device)
        self.average([values])
        return values.item()

"""Device selection, and a context that isolates natmal from the caller's global PyTorch state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from natmal.errors import SettingError, TrainingError
from natmal.neural.fork_safety import limit_threads_after_fork
from natmal.parameters import format_parameter_name

CPU = torch.device("cpu")


def resolve_device(name: str | None = None) -> torch.device:
    """Resolve the `device` parameter. None selects the current GPU if there is one."""
    if name == "cpu" or (name is None and not torch.cuda.is_available()):
        return CPU
    if not torch.cuda.is_available():
        raise SettingError(
            f"{format_parameter_name('device')} is cuda, but PyTorch finds no GPU. Use cpu."
        )
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def configure_torch_runtime(
    device: torch.device, thread_count: int, seed: int = 0
) -> Iterator[None]:
    """Run the block in float32 with PyTorch's default modes, and restore the caller's state.

    Build, train and evaluate every network in this context. The results are deterministic for a
    fixed `seed`, `device` and `thread_count`.
    """
    is_cuda, seed = device.type == "cuda", int(seed) % 2**64
    with ExitStack() as stack:
        _enter_default_modes(stack, device)
        stack.enter_context(torch.random.fork_rng([device] if is_cuda else []))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(limit_threads_after_fork(thread_count))
        torch.default_generator.manual_seed(seed)
        if is_cuda:
            torch.cuda.manual_seed(seed)
            # The faster kernels accumulate in a nondeterministic order.
            stack.enter_context(
                override_flags(
                    torch.backends.cudnn, enabled=True, deterministic=True, benchmark=False
                )
            )
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"The GPU ran out of memory. Lower {format_parameter_name('batch_size')}, "
                f"or set {format_parameter_name('device')} to cpu."
            ) from error


@contextmanager
def override_flags(backend: object, **flags: object) -> Iterator[None]:
    """Set attributes of a `torch.backends` namespace for the duration of the block.

    `cudnn.flags` is no substitute: it reads `allow_tf32`, which raises once a caller has set
    `fp32_precision`.
    """
    with ExitStack() as stack:
        for name, value in flags.items():
            if (previous_value := getattr(backend, name)) != value:
                stack.callback(setattr, backend, name, previous_value)
                setattr(backend, name, value)
        yield


def _enter_default_modes(stack: ExitStack, device: torch.device) -> None:
    stack.enter_context(torch.inference_mode(False))
    stack.enter_context(torch.enable_grad())
    stack.enter_context(torch.autocast(device.type, enabled=False))
    if torch.get_default_device() != CPU:  # a device context slows down every operation
        stack.enter_context(CPU)
    if (default_dtype := torch.get_default_dtype()) != torch.float32:
        stack.callback(torch.set_default_dtype, default_dtype)
        torch.set_default_dtype(torch.float32)
    # With TF32 or bfloat16 kernels, a row's result would depend on the shape of its batch.
    backends: Any = torch.backends  # the type stubs lack the per-operation namespaces
    if device.type == "cuda":
        operations = [backends.cudnn.conv, backends.cudnn.rnn]
    else:
        operations = [backends.mkldnn.conv, backends.mkldnn.rnn, backends.mkldnn.matmul]
    for operation in operations:
        if operation.fp32_precision != "none":
            stack.enter_context(override_flags(operation, fp32_precision="ieee"))

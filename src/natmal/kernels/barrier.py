"""A spin barrier for threads that synchronize inside a kernel thousands of times per second.

Waking a sleeping thread takes a tenth of the time of training a chunk, so a waiting thread spins
on the other threads' counters, and sleeps only after `max_spin_count` reads.
"""

import sys
from typing import Any, NamedTuple

from numba import types

from natmal.kernels.jit import inline
from natmal.kernels.simd import intrinsic
from natmal.utils.arrays import Int64Array

COUNTER_STRIDE = 16  # At this distance, the counters of two threads share no cache line.

# Sleep for 200 microseconds instead of yielding: on an oversubscribed CPU, each yield lets every
# other runnable process use a full time slice before this thread reaches the next barrier.
_SLEEP_FUNCTION_NAME, _SLEEP_DURATION = ("Sleep", 0) if sys.platform == "win32" else ("usleep", 200)
_sleep = types.ExternalFunction(_SLEEP_FUNCTION_NAME, types.void(types.uint32))


class Barrier(NamedTuple):
    """The state that all threads of a barrier share."""

    arrival_counts: Int64Array  # One counter per thread, `COUNTER_STRIDE` elements apart.
    max_spin_count: int  # Number of counter reads before the first sleep.
    stop_flag: Int64Array  # Setting its element to 1 releases all waiting threads.


@inline
def wait_at_barrier(barrier: Barrier, thread_index: int) -> bool:
    """Wait for all threads, whose earlier writes then are visible. Return False if stopped."""
    generation, spin_count = barrier.arrival_counts[thread_index * COUNTER_STRIDE] + 1, 0
    _store_release(barrier.arrival_counts, thread_index * COUNTER_STRIDE, generation)
    for counter_index in range(0, len(barrier.arrival_counts), COUNTER_STRIDE):
        while _load_acquire(barrier.arrival_counts, counter_index) < generation:
            if _load_acquire(barrier.stop_flag, 0):
                return False
            spin_count += 1
            if spin_count > barrier.max_spin_count:
                _sleep(_SLEEP_DURATION)
    return True


def _get_element_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


@intrinsic
def _store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_element_pointer(context, builder, signature, args)
        builder.store_atomic(args[2], pointer, "release", 8)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.int64), generate_code


@intrinsic
def _load_acquire(_: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_element_pointer(context, builder, signature, args)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(array, types.intp), generate_code

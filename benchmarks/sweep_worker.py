"""Times the tasks of sweep.py in a child process that imports only one tool."""

import gc
import time
import warnings
from importlib import import_module

REPEAT_BUDGET_SECONDS = 0.3


def import_tool(module_name):
    """Do only what every script of a tool starts with."""
    import_module(module_name)


def time_tasks(module_name, tasks, repeat_count):
    """Return the minimum setup and call seconds of each (function name, args, kwargs) in `tasks`.

    A task's function does the setup and returns the call. A short task is repeated, setup included.
    """
    module, results = import_module(module_name), []
    warnings.simplefilter("ignore")
    gc.freeze()
    for function_name, args, kwargs in tasks:
        runs = []
        while len(runs) < repeat_count and sum(map(sum, runs)) < REPEAT_BUDGET_SECONDS:
            runs.append(time_task(getattr(module, function_name), args, kwargs))
        results.append(list(map(min, zip(*runs, strict=True))))
    return results


def time_task(prepare_call, args, kwargs):
    start_time = time.perf_counter()
    call = prepare_call(*args, **kwargs)
    call_time = time.perf_counter()
    _ = call()  # The reference keeps the result's deallocation out of the time.
    return call_time - start_time, time.perf_counter() - call_time

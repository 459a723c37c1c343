"""Thread pools for jobs that call kernels. Kernels release the GIL, so threads use every core."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence, Sized
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from itertools import islice

_INLINE_BLOCK_COUNT = 2  # so few blocks do not justify starting a thread
_MAX_PENDING_BLOCK_COUNT = 2


def run_jobs[Worker, Job, Result](
    function: Callable[[Worker, Job], Result],
    workers: Sequence[Worker],
    jobs: Iterable[Job],
    abort: Callable[[], object] = lambda: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[Result]:
    """Call `function(worker, job)` for each job, with one thread per worker.

    Parameters
    ----------
    function : callable
        Runs one job.
    workers : sequence
        The state of each thread.
    jobs : iterable
        The jobs, which start in this order.
    abort : callable, optional
        Called after an error or Ctrl-C to end the running jobs. Pending jobs are canceled.
    should_stop : callable, optional
        Once it returns True, no further job starts. At least one job runs.

    Returns
    -------
    list
        The results of the jobs that ran, in the order of `jobs`.
    """
    pending_jobs, queue_lock, has_failed = enumerate(jobs), threading.Lock(), threading.Event()
    results: dict[int, Result] = {}

    def run_worker(worker: Worker) -> None:
        while not has_failed.is_set() and not (results and should_stop()):
            with queue_lock:
                indexed_job = next(pending_jobs, None)
            if indexed_job is None:
                return
            index, job = indexed_job
            results[index] = function(worker, job)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            futures = [pool.submit(run_worker, worker) for worker in workers]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            has_failed.set()
            abort()
            raise
    return [results[index] for index in range(len(results))]


def map_jobs[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    thread_count: int,
    abort: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Return `function(job)` for each job, computed as in `run_jobs` without per-thread state."""
    if isinstance(jobs, Sized):
        thread_count = max(1, min(thread_count, len(jobs)))
    return run_jobs(lambda _, job: function(job), range(thread_count), jobs, abort)


def run_pipeline[Block](
    blocks: Iterable[Block], consume: Callable[[Block], None], thread_count: int
) -> None:
    """Call `consume` on each block in order, on a second thread if `thread_count` allows one.

    The blocks are always produced on the calling thread, which a user's generator may require.
    """
    blocks = iter(blocks)
    for block in blocks if thread_count == 1 else islice(blocks, _INLINE_BLOCK_COUNT):
        consume(block)
    with ThreadPoolExecutor(1) as executor:
        pending: deque[Future[None]] = deque()
        for block in blocks:
            pending.append(executor.submit(consume, block))
            if len(pending) > _MAX_PENDING_BLOCK_COUNT:
                pending.popleft().result()
        for future in pending:
            future.result()

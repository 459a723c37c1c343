import threading

import pytest

from natmal.utils.parallel import map_jobs, run_jobs, run_pipeline


def test_map_jobs_returns_results_in_job_order():
    last_job_finished = threading.Event()

    def square_number(number):
        if number == 0:
            assert last_job_finished.wait(timeout=60)
        if number == 4:
            last_job_finished.set()
        return number * number

    assert map_jobs(square_number, range(5), 2) == [0, 1, 4, 9, 16]


def test_run_jobs_runs_first_job_before_stopping():
    assert run_jobs(lambda _, job: job, [None], "abc", should_stop=lambda: True) == ["a"]


def test_map_jobs_aborts_running_jobs_on_error():
    abort_event, wait_results = threading.Event(), []

    def run_job(index):
        if index == 1:
            raise ValueError("job failed")
        wait_results.append(abort_event.wait(timeout=60))

    with pytest.raises(ValueError, match="job failed"):
        map_jobs(run_job, range(5), 2, abort_event.set)
    assert wait_results == [True]


@pytest.mark.parametrize("thread_count", [1, 2])
def test_run_pipeline_consumes_blocks_in_order(thread_count):
    consumed_blocks = []
    run_pipeline(range(20), consumed_blocks.append, thread_count)
    assert consumed_blocks == list(range(20))


def test_run_pipeline_raises_error_of_last_block():
    with pytest.raises(ZeroDivisionError):
        run_pipeline(range(9, -1, -1), lambda block: 1 / block, thread_count=2)

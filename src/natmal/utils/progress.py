"""A progress bar on standard error, which is displayed only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from natmal.utils.signals import allow_immediate_exit


@contextmanager
def show_progress(label: str, total: float | None, unit: str) -> Iterator[Callable[[float], None]]:
    """Display a progress bar for the duration of the block.

    Parameters
    ----------
    label : str
        Text before the bar.
    total : float or None
        Total amount of work, or None if it is unknown.
    unit : str
        Plural name of the unit of work, for the rate column.

    Yields
    ------
    callable
        A thread-safe function that advances the bar by its argument.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return

    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class RateColumn(progress.ProgressColumn):
        def render(self, task: progress.Task) -> Text:
            return Text(f"{task.speed:,.0f} {unit}/s" if task.speed else "")

    label_column = progress.TextColumn("{task.description}", markup=False)
    columns = [label_column, progress.BarColumn(), RateColumn()]
    if total is not None:
        columns += [
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("remaining"),
        ]
    console = Console(stderr=True)
    bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
    with allow_immediate_exit(False), bar:  # The bar hides the cursor, and must restore it.
        task_id = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task_id, amount)

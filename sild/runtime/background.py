"""Work that an observer does off the tick."""

from collections.abc import Callable
from concurrent.futures import Executor, Future


def submit_call[Result](executor: Executor | None, function: Callable[[], Result]) -> Future[Result]:
    """With no `executor`, `function` runs now, which makes a flight repeatable."""
    if executor:
        return executor.submit(function)
    future: Future[Result] = Future()
    future.set_result(function())
    return future

"""Maps a function over many cases: in this process, in local worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

from sild.errors import InputError, SildError

Progress = Callable[[int, int], None]  # completed count, total count

MAX_WORKERS = 512
_CONNECT_TIMEOUT_S = 10
_WORKER_TIMEOUT_S = 60
_PARENT_POLL_PERIOD_S = 0.5


@dataclass(frozen=True)
class Workers:
    """`count` local processes (None is one for each core, 1 is this process), or a Dask scheduler.

    The function and cases must be picklable, and a result must depend on its case alone.
    """

    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_WORKERS:
            raise InputError(f"workers {self.count} must be from 1 to {MAX_WORKERS}")
        if self.count is not None and self.scheduler:
            raise InputError("a Dask cluster has its own workers; specify --workers or --scheduler, not both")

    def map[Case, Result](
        self, function: Callable[[Case], Result], cases: Sequence[Case], progress: Progress | None = None
    ) -> list[Result]:
        """Return the results in the order of `cases`."""
        results: dict[int, Result] = {}
        with closing(self.as_completed(function, cases)) as completed:
            for index, result in completed:
                results[index] = result
                if progress:
                    progress(len(results), len(cases))
        return [results[index] for index in range(len(cases))]

    def as_completed[Case, Result](
        self, function: Callable[[Case], Result], cases: Sequence[Case]
    ) -> Generator[tuple[int, Result]]:
        """Yield each case's index and result as it completes. Closing the generator cancels the rest."""
        if self.scheduler and cases:
            return _run_on_cluster(function, cases, self.scheduler)
        if self.count == 1 or len(cases) <= 1:
            return ((index, function(case)) for index, case in enumerate(cases))
        return _run_on_local_processes(function, cases, self.count)


ALL_CORES = Workers()


def _call_with_index[Case, Result](
    function: Callable[[Case], Result], index: int, case: Case
) -> tuple[int, Result]:
    return index, function(case)


def _initialize_worker(parent_pid: int) -> None:
    """Exit if the parent is killed, or if only a plugin's threads keep a stopped worker alive."""

    def poll_parent() -> None:
        is_running = True
        while is_running and os.getppid() == parent_pid:
            is_running = threading.main_thread().is_alive()  # a normal exit gets one more period
            time.sleep(_PARENT_POLL_PERIOD_S)
        os._exit(int(is_running))

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=poll_parent, daemon=True).start()


@contextmanager
def _ignore_sigint() -> Iterator[None]:
    """Workers started in this context inherit SIG_IGN, so Ctrl-C during startup prints no traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _run_on_local_processes[Case, Result](
    function: Callable[[Case], Result], cases: Sequence[Case], count: int | None
) -> Generator[tuple[int, Result]]:
    # Unlike multiprocessing, joblib neither forks a threaded process nor reruns the caller's script.
    from joblib import Parallel, delayed

    pool = Parallel(
        count or -1, return_as="generator_unordered", initializer=_initialize_worker, initargs=(os.getpid(),)
    )
    with _ignore_sigint():
        results = pool(delayed(_call_with_index)(function, index, case) for index, case in enumerate(cases))
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it outside the filter below)
            yield result
    except BrokenExecutor:
        raise SildError("a worker process died, perhaps for lack of memory; try fewer --workers") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns about cancelled cases
            results.close()


def _run_on_cluster[Case, Result](
    function: Callable[[Case], Result], cases: Sequence[Case], address: str
) -> Generator[tuple[int, Result]]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise SildError("--scheduler needs Dask; install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"scheduler {address!r}: {error}; write it as tcp://HOST:8786") from None
    except OSError:
        raise SildError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
            futures = client.map(
                _call_with_index, [function] * len(cases), range(len(cases)), cases, pure=False
            )
            for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
                yield future.result()
        except TimeoutError, KilledWorker:
            raise SildError(
                f"the Dask cluster at {address} has no usable workers; "
                f"run `dask worker {address}` where this version of sild is installed"
            ) from None

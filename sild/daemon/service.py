"""Assembling the daemon, running it, and shutting it down with the controls released."""

import asyncio
import ctypes
import errno
import gc
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, cast

import uvloop

from sild.control.hang_detector import (
    CHECK_PERIOD_S,
    LIVE_STEP_TIMEOUT_S,
    HangDetector,
    interrupt_hung_controllers,
)
from sild.control.schedule import find_default_schedule
from sild.daemon.config import Config
from sild.daemon.frame_trigger import FrameTrigger
from sild.daemon.fuel_store import FuelStore
from sild.daemon.links import open_link
from sild.daemon.listener import open_listening_socket
from sild.daemon.methods import Methods
from sild.daemon.notify import Notifier
from sild.daemon.plugin_reloader import PluginReloader, preload_imports
from sild.daemon.routes import RouteManager, load_initial_route
from sild.daemon.rpc import MAX_MESSAGE_BYTES, Message, Server
from sild.daemon.schedule_reloader import ScheduleReloader
from sild.daemon.ticker import Ticker
from sild.errors import InputError, SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.axes import ALL_AXES
from sild.flight.units import parse_speed
from sild.record.recorder import Recorder, build_run_header
from sild.record.writer import RunWriter, create_run_directory
from sild.runtime.control_loop import ControlLoop
from sild.runtime.events import Event
from sild.runtime.fuel_learner import FuelLearner
from sild.runtime.monitors import FlightMonitors
from sild.runtime.observer import Observer
from sild.runtime.replanner import Replanner
from sild.runtime.requests import Engage, SetTargets, UseController
from sild.runtime.setup_poller import SetupPoller
from sild.runtime.snapshot import build_snapshot
from sild.runtime.start import build_initial_requests
from sild.runtime.verdict import Verdict
from sild.runtime.watchdog import Watchdog
from sild.sims.description import LiveLink
from sild.version import __version__

_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES = -3, 128 << 10  # the option in malloc.h, and its initial value
_GIL_SWITCH_INTERVAL_S = 0.0002  # how long a loading or recording thread may delay the tick
_LOSS_REPORT_PERIOD_S = 10.0


@contextmanager
def _name_setting_in_errors(setting: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error_class = SildError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else InputError
        raise error_class(
            f"{setting} {path}: {error.strerror}; choose a directory that you can write to"
        ) from None


class Service(Observer):
    """Everything that can be refused is read before a run is created. `cleanup` undoes the rest."""

    def __init__(self, config: Config, cleanup: ExitStack, print_event: Callable[[Event], None]) -> None:
        self._config, self._print_event = config, print_event
        aircraft = load_aircraft(config.aircraft)
        self._schedules = ScheduleReloader(aircraft, config.schedule or find_default_schedule(aircraft))
        self._plugins = PluginReloader(config.plugin_directories)
        schedule, laws = self._schedules.initial_schedule, config.laws
        self._initial_requests = build_initial_requests(
            self._plugins.registry, schedule, laws.speed, laws.heading, config.controllers
        )
        for request in self._initial_requests:
            if isinstance(request, UseController):
                preload_imports(request.controller)
        self._initial_route = load_initial_route(config, aircraft)
        with _name_setting_in_errors("socket", config.socket):
            self._listener = cleanup.enter_context(open_listening_socket(config.socket))
        self._ticker = Ticker(config.tick_hz, self._tick)
        is_embedded = config.sim == "jsbsim"
        watchdog = None if is_embedded else cleanup.enter_context(closing(Watchdog()))
        self._loop = loop = ControlLoop(
            aircraft,
            cleanup.enter_context(closing(open_link(config, aircraft, schedule, self._initial_route))),
            watchdog=watchdog,
            release_after_s=config.release_after_s,
            transition_altitude_ft=config.transition_altitude,
            before_send=None if is_embedded or config.tick_on_frame else self._ticker.wait_for_send_time,
        )
        if config.tick_on_frame:  # every loop answers the frame
            loop.autopilot.outer_loop_period_s = 0.0
        self._routes = RouteManager(config, loop)
        self._writer = self._create_run()
        cleanup.callback(self._writer.close)
        self._recorder = Recorder(loop, self._writer, config.telemetry_hz, self._ticker.get_timing_us)
        self._methods = Methods(loop, self._schedules, self._plugins, self._routes, self._get_status)
        self._verdict = Verdict()
        self._store_errors: deque[str] = deque()  # from the learner's thread
        monitors = FlightMonitors(loop, config.tick_hz * config.speed_up)
        loop.add_observers(self._recorder, monitors, SetupPoller(loop), self._verdict)
        learner = self._create_fuel_learner(cleanup)
        loop.add_observers(
            learner,
            Replanner(loop, cleanup.enter_context(ThreadPoolExecutor(1, "replanner")), learner),
            self._plugins,
            self._routes,
            self._methods,
            self,
        )
        self._server = Server(self._methods.build_table(), self._get_status, self._ticker.run_if_due)
        self._notifier = Notifier()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._hang_check_postponed_s = self._loss_reported_s = -inf
        self._reported_loss_count = 0

    def _create_fuel_learner(self, cleanup: ExitStack) -> FuelLearner:
        config, loop = self._config, self._loop
        store = FuelStore(
            config.learning_dir, config.sim, loop.autopilot.aircraft.name, self._store_errors.append
        )
        executor = cleanup.enter_context(ThreadPoolExecutor(1, "fuel-learner"))
        return FuelLearner(
            loop, executor, store.load_samples(self._schedules.initial_schedule), store.save_samples
        )

    def _create_run(self) -> RunWriter:
        config = self._config
        header = build_run_header(config.sim, self._loop.autopilot, config.plugin_directories)
        header["config"] = config.model_dump(mode="json")
        with _name_setting_in_errors("log_dir", config.log_dir):
            directory = create_run_directory(config.log_dir)
            return RunWriter(directory, header, live=True, file_bytes=int(config.log_file_mb * 2**20))

    def _tick(self, now_s: float) -> bool:
        loop, writer = self._loop, self._writer
        for _ in range(self._config.speed_up):
            loop.tick(now_s)
        writer.submit_batch(now_s)
        self._notifier.send_keepalive(now_s)
        if now_s - self._hang_check_postponed_s > 0.95 * CHECK_PERIOD_S:
            self._hang_check_postponed_s = now_s
            self._hang_detector.postpone_check()
        if (
            writer.lost_count != self._reported_loss_count
            and now_s - self._loss_reported_s >= _LOSS_REPORT_PERIOD_S
        ):
            self._reported_loss_count, self._loss_reported_s = writer.lost_count, now_s
            loop.log.error("records_lost", total=writer.lost_count, reason=writer.last_error)
        if self._store_errors:
            loop.log.warning("learning_not_kept", reason=self._store_errors.popleft())
        return loop.is_idle

    def _get_status(self) -> Message:
        loop, writer = self._loop, self._writer
        link_monitor, released_axes = loop.link_monitor, ALL_AXES - loop.autopilot.axes
        released_axes &= frozenset(loop.autopilot.aircraft.axes)
        inhibit = loop.get_engage_inhibit(released_axes) if not loop.autopilot.axes else None
        is_live = link_monitor.link_state == "live"
        return {
            **build_snapshot(loop),
            "link": link_monitor.link_state,
            "link_health": {
                "rate_hz": link_monitor.rate_hz if is_live else None,
                "time_scale": link_monitor.time_scale if is_live else None,
                "lag_s": loop.autopilot.lag_s if loop.autopilot.axes else None,
                "stale": link_monitor.stale_count,
                "problem": inhibit and inhibit.message,
            },
            "released_because": loop.last_release and loop.last_release.reason,
            "verdict": self._verdict.describe(),
            "run_dir": str(writer.directory),
            "recording": {"lost": writer.lost_count, "error": writer.last_error},
            "budget": self._routes.describe_budget(),
            "tick": self._ticker.schedule.get_statistics(monotonic()),
            "clients": {"connected": self._server.clients, "dropped": self._server.dropped},
            "sim": self._config.sim,
            "aircraft": loop.autopilot.aircraft.name,
            "version": __version__,
        }

    def on_event(self, event: Event) -> None:
        self._print_event(event)
        asyncio.get_running_loop().call_soon(
            self._server.publish_event, event
        )  # after the tick, not inside it

    def _spawn_task(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        def on_done(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._loop.log.error("task_failed", exc_info=error)

        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(on_done)

    async def _reload_files(self) -> None:
        self._notifier.notify_reloading()
        with suppress(SildError):  # it is in the log, and the old schedule stays in use
            await self._methods.reload_files()
        self._notifier.send("READY=1")

    def _start_flight(self) -> None:
        """Embedded JSBSim has no pilot, so it starts engaged."""
        config, loop = self._config, self._loop
        addresses = (
            {} if config.sim == "jsbsim" else {"listen": config.listen_address, "send": config.send_address}
        )
        loop.log.info(
            "started",
            sim=config.sim,
            **{name: f"{host}:{port}" for name, (host, port) in addresses.items()},
            socket=config.socket,
            run_dir=self._writer.directory,
        )
        self._plugins.report_load_errors(loop, {})
        for request in self._initial_requests:
            loop.apply_request(request)
        self._ticker.run_if_due()
        if config.sim == "jsbsim":
            loop.apply_request(Engage())
        if self._initial_route.route:
            loop.apply_request(self._initial_route)
        if config.sim == "jsbsim" and config.start.speed:
            loop.apply_request(SetTargets(speed=parse_speed(config.start.speed)))

    async def run(self, hang_detector: HangDetector) -> None:
        """Serve until SIGTERM, SIGINT or an exception in the tick."""
        self._hang_detector = hang_detector
        loop, event_loop = self._loop, asyncio.get_running_loop()
        stop_causes: asyncio.Queue[str | Exception] = asyncio.Queue()
        for number in (signal.SIGTERM, signal.SIGINT):
            event_loop.add_signal_handler(number, stop_causes.put_nowait, number.name)
        event_loop.add_signal_handler(signal.SIGHUP, lambda: self._spawn_task(self._reload_files()))
        stop_watching = threading.Event()
        self._spawn_task(self._schedules.watch_file(loop, stop_watching))
        self._spawn_task(self._plugins.watch_files(loop, stop_watching))
        self._spawn_task(self._routes.update_budgets())
        server = await asyncio.start_unix_server(
            self._server.serve, sock=self._listener, limit=MAX_MESSAGE_BYTES, backlog=512, start_serving=False
        )
        gc.freeze()  # start-up's objects would otherwise be walked in every full collection
        self._ticker.start(stop_causes.put_nowait)
        cause: str | Exception = "start-up failed"
        frame_trigger = None
        try:
            self._start_flight()
            if self._config.tick_on_frame:
                descriptor = cast(LiveLink, loop.link).port.fileno()
                frame_trigger = FrameTrigger(event_loop, descriptor, self._ticker.run_now)
            await server.start_serving()
            self._notifier.send("READY=1", f"STATUS=Running on {self._config.sim}")
            cause = await stop_causes.get()
        finally:
            self._ticker.close()
            if frame_trigger:
                frame_trigger.close()
            loop.shut_down("the daemon stopped")
            self._notifier.send("STOPPING=1")
            stop_watching.set()
            if loop.link_monitor.link_state != "waiting":
                self._recorder.write_telemetry()
            if isinstance(cause, Exception):
                loop.log.error("crashed", exc_info=cause)
            loop.log.info("stopped", reason=str(cause), records_lost=self._writer.lost_count)
            await asyncio.sleep(0)  # so that subscribers receive it
            server.close()
            self._server.close()
        if isinstance(cause, Exception):
            raise SildError(f"the tick failed ({cause!r}); the traceback is in {self._writer.directory}")


def _fix_mmap_threshold() -> None:
    """Make glibc release large buffers. By default it keeps them, which after a large plan is 20 MB."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)


def run_daemon(config: Config, print_event: Callable[[Event], None] = lambda _: None) -> None:
    """Run until SIGTERM or SIGINT. `print_event` gets each event, and must not block."""
    _fix_mmap_threshold()
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    with ExitStack() as cleanup:
        service = Service(config, cleanup, print_event)
        with interrupt_hung_controllers(LIVE_STEP_TIMEOUT_S) as hang_detector:
            uvloop.run(service.run(hang_detector))

"""A real-time software-in-the-loop flight-control daemon.

The names here are the public API. Each is imported when first used, so that `sild ctl` starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sild.version import __version__ as __version__

if TYPE_CHECKING:
    from sild.client import AsyncClient as AsyncClient
    from sild.client import Client as Client
    from sild.control.bearing_correction import BearingCorrectionLaw as BearingCorrectionLaw
    from sild.control.bearing_correction import ErrorHistory as ErrorHistory
    from sild.control.bearing_correction import normalize_gains as normalize_gains
    from sild.control.controller import Controller as Controller
    from sild.control.fallback import HeadingHold as HeadingHold
    from sild.control.fallback import ThrottlePID as ThrottlePID
    from sild.control.gain_network import GainNetwork as GainNetwork
    from sild.control.law import Goal as Goal
    from sild.control.law import HeadingLaw as HeadingLaw
    from sild.control.law import SpeedLaw as SpeedLaw
    from sild.control.parameters import parameter as parameter
    from sild.control.pid import PID as PID
    from sild.control.policy import Policy as Policy
    from sild.control.signals import Signals as Signals
    from sild.daemon.config import load_config as load_config
    from sild.daemon.demo import run_demo as run_demo
    from sild.daemon.doctor import diagnose_simulator as diagnose_simulator
    from sild.daemon.flightgear_setup import install_flightgear_files as install_flightgear_files
    from sild.daemon.release import release_controls as release_controls
    from sild.daemon.service import run_daemon as run_daemon
    from sild.daemon.units import install_unit as install_unit
    from sild.errors import InputError as InputError
    from sild.errors import SildError as SildError
    from sild.flight.geodesy import solve_wind_triangle as solve_wind_triangle
    from sild.flight.state import State as State
    from sild.flight.units import MPS_PER_KT as MPS_PER_KT
    from sild.flight.units import clamp as clamp
    from sild.flight.units import wrap_180 as wrap_180
    from sild.flight.weather import Weather as Weather
    from sild.flight.weather import build_uniform_weather as build_uniform_weather
    from sild.flight.weather_points import WeatherPoint as WeatherPoint
    from sild.navigation.guidance import Guidance as Guidance
    from sild.navigation.plan import load_plan as load_plan
    from sild.navigation.route_files import load_route as load_route
    from sild.navigation.weather_files import load_weather as load_weather
    from sild.navigation.weather_files import read_briefing as read_briefing
    from sild.navigation.wind import WindEstimator as WindEstimator
    from sild.record.export import export_flights as export_flights
    from sild.record.export import export_run as export_run
    from sild.record.log_follower import follow_logs as follow_logs
    from sild.record.reader import Run as Run
    from sild.record.replay import replay_run as replay_run
    from sild.studies.aircraft_import.importer import import_aircraft as import_aircraft
    from sild.studies.campaign.run import run_campaign as run_campaign
    from sild.studies.drha.fit import fit as fit
    from sild.studies.drha.optimize import optimize as optimize
    from sild.studies.emulation import emulate as emulate
    from sild.studies.identification.identify import identify as identify
    from sild.studies.laws.check import check_plugin as check_plugin
    from sild.studies.laws.compare import compare as compare
    from sild.studies.laws.paper import compute_paper_tables as compute_paper_tables
    from sild.studies.laws.template import create_plugin as create_plugin
    from sild.studies.laws.tlbo import tune_law as tune_law
    from sild.studies.laws.trial import Setting as Setting
    from sild.studies.linearization.chirp import measure_frequency_responses as measure_frequency_responses
    from sild.studies.linearization.linearize import linearize as linearize
    from sild.studies.planning.plan import plan as plan
    from sild.studies.predict import predict as predict
    from sild.studies.scenarios.run import scenario as scenario
    from sild.studies.scenarios.simulation import Simulation as Simulation
    from sild.studies.schedule_conversion import export_schedule as export_schedule
    from sild.studies.schedule_conversion import import_schedule as import_schedule
    from sild.studies.schedules import check_schedule as check_schedule
    from sild.studies.schedules import show_schedule as show_schedule
    from sild.studies.simulation.fly import fly as fly
    from sild.studies.tune import tune as tune
    from sild.studies.verify.run import verify as verify
    from sild.ui.panel.server import open_panel as open_panel
    from sild.ui.panel.server import serve_panel as serve_panel
    from sild.workers import Workers as Workers


_EXPORTS = {
    "client": ("Client", "AsyncClient"),
    "control.bearing_correction": ("BearingCorrectionLaw", "ErrorHistory", "normalize_gains"),
    "control.controller": ("Controller",),
    "control.fallback": ("ThrottlePID", "HeadingHold"),
    "control.gain_network": ("GainNetwork",),
    "control.law": ("SpeedLaw", "HeadingLaw", "Goal"),
    "control.parameters": ("parameter",),
    "control.pid": ("PID",),
    "control.policy": ("Policy",),
    "control.signals": ("Signals",),
    "daemon.config": ("load_config",),
    "daemon.demo": ("run_demo",),
    "daemon.doctor": ("diagnose_simulator",),
    "daemon.flightgear_setup": ("install_flightgear_files",),
    "daemon.release": ("release_controls",),
    "daemon.service": ("run_daemon",),
    "daemon.units": ("install_unit",),
    "errors": ("SildError", "InputError"),
    "flight.geodesy": ("solve_wind_triangle",),
    "flight.state": ("State",),
    "flight.units": ("clamp", "wrap_180", "MPS_PER_KT"),
    "flight.weather": ("Weather", "build_uniform_weather"),
    "flight.weather_points": ("WeatherPoint",),
    "navigation.guidance": ("Guidance",),
    "navigation.plan": ("load_plan",),
    "navigation.route_files": ("load_route",),
    "navigation.weather_files": ("load_weather", "read_briefing"),
    "navigation.wind": ("WindEstimator",),
    "record.export": ("export_flights", "export_run"),
    "record.log_follower": ("follow_logs",),
    "record.reader": ("Run",),
    "record.replay": ("replay_run",),
    "studies.aircraft_import.importer": ("import_aircraft",),
    "studies.campaign.run": ("run_campaign",),
    "studies.drha.fit": ("fit",),
    "studies.drha.optimize": ("optimize",),
    "studies.emulation": ("emulate",),
    "studies.identification.identify": ("identify",),
    "studies.laws.check": ("check_plugin",),
    "studies.laws.compare": ("compare",),
    "studies.laws.paper": ("compute_paper_tables",),
    "studies.laws.template": ("create_plugin",),
    "studies.laws.tlbo": ("tune_law",),
    "studies.laws.trial": ("Setting",),
    "studies.linearization.chirp": ("measure_frequency_responses",),
    "studies.linearization.linearize": ("linearize",),
    "studies.planning.plan": ("plan",),
    "studies.predict": ("predict",),
    "studies.scenarios.run": ("scenario",),
    "studies.scenarios.simulation": ("Simulation",),
    "studies.schedule_conversion": ("import_schedule", "export_schedule"),
    "studies.schedules": ("check_schedule", "show_schedule"),
    "studies.simulation.fly": ("fly",),
    "studies.tune": ("tune",),
    "studies.verify.run": ("verify",),
    "ui.panel.server": ("serve_panel", "open_panel"),
    "workers": ("Workers",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"sild.{module}"), name)
    if name in ("budget", "client"):
        return import_module(f"sild.{name}")
    raise AttributeError(f"module 'sild' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _EXPORTS.values() for name in names]

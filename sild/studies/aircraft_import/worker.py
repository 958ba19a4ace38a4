"""The part of an import that runs JSBSim, in a process of its own: a faulty model can abort or hang it."""

import pickle
import signal
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from threadpoolctl import threadpool_limits

from sild.errors import InputError
from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.studies.aircraft_import.flight_card import ManeuverResult, fly_card
from sild.studies.aircraft_import.limits import LOW_ALTITUDE_FT, EnvelopeEstimate, estimate_envelope
from sild.studies.aircraft_import.model_files import CopiedModel
from sild.studies.identification.loop_design import design_loops
from sild.studies.linearization.aircraft_fit import linearize_aircraft
from sild.studies.linearization.linear_cascade import DESIGN_DELAY_S, scale_for_delay
from sild.studies.linearization.margins import Margins


@dataclass(frozen=True)
class TunedAircraft:
    """`margins` are the worst over `design_conditions`."""

    aircraft: Aircraft
    design_conditions: list[Condition]
    margins: dict[str, Margins]
    flight_card: list[ManeuverResult]


def _list_design_conditions(envelope: EnvelopeEstimate) -> list[Condition]:
    """The cruise, a slow flight at its altitude, and a fast, light one at low altitude."""
    limits, cruise = envelope.aircraft.limits, envelope.aircraft.cruise
    min_kt = limits.min_ias_kt(cruise.weight_lb)
    slow_kt = min_kt + 0.3 * (cruise.speed_kt - min_kt)
    light_lb = limits.empty_weight_lb + 0.25 * limits.max_fuel_lb
    fast_kt = min_kt + 0.85 * (envelope.max_level_speed_kt - min_kt)
    return [
        Condition(cruise.altitude_ft, cruise.weight_lb, cruise.speed_kt),
        Condition(cruise.altitude_ft, cruise.weight_lb, round(slow_kt)),
        Condition(LOW_ALTITUDE_FT, ceil(light_lb), round(fast_kt)),
    ]


def tune_aircraft(model: CopiedModel, directory: Path) -> TunedAircraft:
    """Estimate the limits, design the loops and fly the flight card. Raise InputError if any step fails."""
    envelope = estimate_envelope(model, directory)
    conditions = _list_design_conditions(envelope)
    points = [linearize_aircraft(envelope.aircraft, condition) for condition in conditions]
    # With no delay the autopilot uses higher gains, so that case is not implied by the others.
    design = design_loops([*points, *(scale_for_delay(point, DESIGN_DELAY_S) for point in points)])
    aircraft = envelope.aircraft.model_copy(update={"loops": design.gains})
    return TunedAircraft(aircraft, conditions, design.margins, fly_card(aircraft))


def serve_request(exchange_path: str) -> None:
    """Replace the pickled arguments in `exchange_path` with the result, or with the refusal."""
    exchange_file = Path(exchange_path)
    model, directory, timeout_s = pickle.loads(exchange_file.read_bytes())
    signal.alarm(ceil(timeout_s) + 1)  # ends a hung process even if its parent was killed
    result: TunedAircraft | InputError
    try:
        with threadpool_limits(1):  # threads only slow down matrices of this size
            result = tune_aircraft(model, directory)
    except InputError as error:
        result = error
    except RuntimeError as error:  # JSBSim's exceptions
        result = InputError(f"JSBSim fails while it runs the model: {' '.join(str(error).split()):.400}")
    exchange_file.write_bytes(pickle.dumps(result))

"""`sild identify` against an emulator on an injected clock, and independent checks of what it writes."""

from contextlib import closing, contextmanager

from sild.control.schedule import load_schedule
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition, FlightCondition
from sild.studies.identification.clocks import LockstepClock
from sild.studies.identification.identify import identify_on_link
from sild.studies.identification.loop_design import compute_margins
from sild.studies.linearization.aircraft_fit import linearize_aircraft
from sild.studies.linearization.linear_cascade import DESIGN_DELAY_S, scale_for_delay
from tests.support.loopback import LoopbackHarness
from tests.support.performance import compute_speed_loss_pct, find_trimmed_best


@contextmanager
def open_emulator(hidden, profile=None, simulator="xplane12", start=None, seed=0, **options):
    """Yield a harness whose emulator flies `hidden`, by default from its cruise in light turbulence."""
    cruise = hidden.cruise
    start = start or Condition(
        cruise.altitude_ft, cruise.weight_lb, cruise.speed_kt, turbulence="light", seed=seed
    )
    options |= {"aircraft": profile or hidden, "emulated_aircraft": hidden, "link_has_profile": bool(profile)}
    with closing(LoopbackHarness(simulator, start=start, **options)) as harness:
        harness.profile = profile
        yield harness


def identify_emulator(harness, output_directory, axes=None, progress=None):
    clock = LockstepClock(harness.wait_for_tick)
    return identify_on_link(
        harness.link, clock, harness.profile, output_directory, axes, harness.watchdog, progress
    )


def compute_losses_pct(hidden, result, profile=None):
    """Return the schedule's excess fuel per mile over brute force, by offset from the altitude flown.

    Brute force searches within the limits of `hidden` and the maximum speeds of any `profile`.
    An altitude that cannot be held is left out.
    """
    identified = load_aircraft(result["directory"])
    schedule, level, losses_pct = load_schedule(result["schedule"], identified), result["cruise"][0], {}
    limits = hidden.limits
    if profile:
        maxima = {
            name: min(getattr(limits, name), getattr(profile.limits, name)) for name in ("vmo_kt", "mmo")
        }
        hidden = hidden.model_copy(update={"limits": limits.model_copy(update=maxima)})
    for offset_ft in (0, -4000, 4000):
        condition = FlightCondition(level["altitude_ft"] + offset_ft, level["weight_lb"], 0.0, 0.0)
        if 500 <= condition.altitude_ft <= limits.ceiling_ft:
            best_lb_per_nm, _ = find_trimmed_best(hidden, condition)
            if best_lb_per_nm < float("inf"):
                speed_kt = schedule.look_up(condition).speed_kt
                losses_pct[offset_ft] = compute_speed_loss_pct(hidden, condition, speed_kt, best_lb_per_nm)
    return losses_pct


def build_tuned_aircraft(hidden, result):
    """Return `hidden` with the identified gains. The surfaces' are scaled to its own cruise speed."""
    identified = load_aircraft(result["directory"])
    scale = (identified.cruise.speed_kt / hidden.cruise.speed_kt) ** 2
    surfaces = ("elevator", "aileron", "rudder")
    scaled = {name: scale * gain for name, gain in identified.loops if name.startswith(surfaces)}
    return hidden.model_copy(update={"loops": identified.loops.model_copy(update=scaled)})


def compute_true_margins(hidden, result):
    """Return the margins of the identified gains on the hidden model, linearized in calm air."""
    tuned = build_tuned_aircraft(hidden, result)
    cruise = tuned.cruise
    point = linearize_aircraft(tuned, Condition(cruise.altitude_ft, cruise.weight_lb, cruise.speed_kt))
    return compute_margins([point, scale_for_delay(point, DESIGN_DELAY_S)], tuned.loops)

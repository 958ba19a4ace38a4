"""Live campaigns against both emulators, on an injected clock."""

from contextlib import closing

import pytest

from sild.emulators.flightgear import FlightGearEmulator
from sild.emulators.xplane.emulator import XPlaneEmulator
from sild.errors import SildError
from sild.flight.aircraft import load_aircraft
from sild.flight.condition import Condition
from sild.sims.flightgear.link import FlightGearLink
from sild.sims.settings import XPlaneSettings
from sild.sims.udp import UdpPort
from sild.sims.xplane.link import XPlaneLink
from sild.studies.campaign.definition import load_definition
from sild.studies.campaign.embedded import fly_case
from sild.studies.campaign.live import LiveCampaign
from sild.studies.campaign.parameter_space import build_parameter_space
from tests.support.tuning import write_definition

B738 = load_aircraft()
ANY_PORT = ("127.0.0.1", 0)
FPS = 20
WINDY = {"wind_kt": [20, 60]}


class CampaignHarness:
    """A link and an emulator on an injected clock. It is also the campaign's watchdog."""

    def __init__(self, sim):
        self.port = UdpPort(ANY_PORT, ANY_PORT)
        start = Condition(25_000, 150_000, 280)
        if sim == "xplane":
            self.link = XPlaneLink(B738, ANY_PORT, self.port.listen, XPlaneSettings())
            self.emulator = XPlaneEmulator(B738, start, self.link.port.listen, FPS)
        else:
            self.link = FlightGearLink(B738, ANY_PORT, self.port.listen)
            self.emulator = FlightGearEmulator(B738, start, self.link.port.listen, FPS)
        self.now_s, self.heartbeats, self.before_frame = 1000.0, [], lambda: None

    def wait_for_tick(self):
        for datagram, sender in self.port.receive_packets():
            self.emulator.handle_datagram(datagram, sender)
        self.before_frame()
        for packet in self.emulator.step_frame():
            self.port.send(*packet)
        self.now_s += 1 / FPS
        return self.now_s

    def send_heartbeat(self, release):
        self.heartbeats.append(release)

    def fly(self, campaign):
        return LiveCampaign(self.link, self, B738, campaign, self.wait_for_tick).fly(
            campaign.generate_cases(B738)
        )

    def close(self):
        self.link.close()
        self.port.close()


@pytest.fixture(params=["xplane", "flightgear"])
def harness(request):
    with closing(CampaignHarness(request.param)) as harness:
        yield harness


def test_live_flights_burn_what_embedded_ones_do(harness, tmp_path):
    campaign = load_definition(write_definition(tmp_path, WINDY, flights=2, duration_s=30, settle_s=40))
    for case, row in zip(campaign.generate_cases(B738), harness.fly(campaign), strict=True):
        assert row["status"] == "flown", row["reason"]
        assert (row["weight_lb"], row["wind_kt"]) == pytest.approx((case.weight_lb, case.wind_kt), rel=0.005)
        equivalent = case._replace(speed_step_kt=row["speed_step_kt"])
        embedded = fly_case(equivalent, aircraft="b738", duration_s=30, tick_hz=FPS)
        for name in ("fuel_lb", "distance_nm", "level_throttle"):
            assert row[name] == pytest.approx(embedded[name], rel=0.03)
    assert any(harness.heartbeats) and harness.heartbeats[-1] is None


def test_a_controllers_live_flights_measure_what_embedded_ones_do(tmp_path):
    ranges = {"speed_step_kt": 4}
    campaign = load_definition(write_definition(tmp_path, ranges, flights=24, duration_s=20, settle_s=20))
    space = build_parameter_space(B738, ["altitude-hold"], [], [])
    cases = [case._replace(turbulence="none") for case in space.generate_cases(campaign, B738)[:2]]
    with closing(CampaignHarness("xplane")) as harness:
        live = LiveCampaign(harness.link, harness, B738, campaign, harness.wait_for_tick, space)
        for case, row in zip(cases, live.fly(cases), strict=True):
            embedded = fly_case(case, aircraft="b738", duration_s=20, tick_hz=FPS, space=space)
            for name in ("altitude_rms_ft", "lb_per_nm", "acceleration_rms_g"):
                assert row[name] == pytest.approx(embedded[name], rel=0.15)


def test_a_reset_stops_the_campaign_and_releases_the_controls(harness, tmp_path):
    campaign = load_definition(write_definition(tmp_path, settle_s=30))
    harness.before_frame = lambda: sum(map(bool, harness.heartbeats)) == 40 and harness.emulator.reposition()
    with pytest.raises(SildError, match=r"repositioned.* resumes"):
        next(harness.fly(campaign))
    assert harness.heartbeats[-1] is None


def test_a_simulator_that_ignores_the_reposition_fails_no_case(harness, tmp_path):
    harness.link.reposition_aircraft = lambda *_: None
    with pytest.raises(SildError, match=r"in a row failed.*weight \(lb\) is off"):
        next(harness.fly(load_definition(write_definition(tmp_path, flights=1))))


def test_no_simulator_is_named_as_the_problem(harness, tmp_path):
    harness.emulator.step_frame = list
    with pytest.raises(SildError, match=r"(?i)no data|nothing"):
        next(harness.fly(load_definition(write_definition(tmp_path))))

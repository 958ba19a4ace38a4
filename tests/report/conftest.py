import json

import pytest

from sild.studies.simulation.fly import fly
from tests.support.recordings import INJECTION_STRINGS

LAW = """
from sild import HeadingLaw

class Odd(HeadingLaw):
    name = {}

    def step(self, state, goal, dt_s):
        return goal.heading_deg
"""


@pytest.fixture(scope="session")
def hostile_files(tmp_path_factory):
    """A route, and a plugin directory with a law, whose names are markup, escapes and formulas."""
    directory = tmp_path_factory.mktemp("hostile")
    route = directory / "<b>=1+1.csv"
    positions = ("71,179.9", "71.05,-179.8", "71.15,-179.7")
    rows = (
        f'"{name}",{position},20000\n' for name, position in zip(INJECTION_STRINGS, positions, strict=True)
    )
    route.write_text("name,lat,lon,altitude_ft\n" + "".join(rows))
    (directory / "odd.py").write_text(LAW.format(json.dumps("<i>odd</i>")))
    return route, directory


@pytest.fixture(scope="session")
def hostile_flight(hostile_files, tmp_path_factory):
    route, plugins = hostile_files
    out = tmp_path_factory.mktemp("runs") / "hostile"
    return fly(
        route=route, plugins=[plugins], heading_law="<i>odd</i>", turbulence="light", tick_hz=20, out=out
    )

"""Embedded JSBSim with a long time step, for studies of many flights."""

from sild.sims.embedded import EmbeddedSim


class CoarseSim(EmbeddedSim):
    """JSBSim steps once per tick, at 10 Hz or more, which makes a low tick rate much cheaper."""

    max_step_s = 0.1

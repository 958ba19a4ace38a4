"""Choosing the kind of host that runs a controller."""

from dataclasses import replace

from sild.control.controller_info import ControllerInfo
from sild.control.host import ControllerHost, LawHost
from sild.control.isolation.host import IsolatedHost
from sild.flight.aircraft import Loops


def create_host(info: ControllerInfo, loops: Loops) -> ControllerHost:
    """Return the host for a controller or a law."""
    if info.is_isolated:
        return IsolatedHost(info, loops, create_host(replace(info, is_isolated=False), loops))
    return LawHost(info, loops) if info.law_axis else ControllerHost(info, loops)

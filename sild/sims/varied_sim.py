"""Embedded JSBSim with a model whose aerodynamics and center of gravity differ from its file's."""

from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import jsbsim

from sild.flight.aircraft import Aircraft
from sild.flight.condition import Condition
from sild.sims.embedded import EmbeddedSim
from sild.sims.model import load_model

AERODYNAMIC_AXES = ("lift", "drag", "side", "roll", "pitch", "yaw")

# JSBSim's other systems of force axes, by the nearest wind axis.
_AXIS_ALIASES = {"x": "drag", "axial": "drag", "y": "side", "z": "lift", "normal": "lift"}


class VariedSim(EmbeddedSim):
    """`scales` multiply the force or moment of each of AERODYNAMIC_AXES. `cg_shift` is aft, in chords."""

    def __init__(
        self,
        aircraft: Aircraft,
        start: Condition,
        tick_hz: float,
        scales: Mapping[str, float],
        cg_shift: float,
    ) -> None:
        self._scales, self._cg_shift = scales, cg_shift
        super().__init__(aircraft, start, tick_hz)

    def _load_model(self, step_s: float) -> jsbsim.FGFDMExec:
        fdm = load_model(self._aircraft, step_s, self._scale_aerodynamics)
        # Moving the point where the aerodynamic forces act forward gives the same moments, on any model.
        fdm["metrics/aero-rp-x-in"] -= self._cg_shift * fdm["metrics/cbarw-ft"] * 12.0
        return fdm

    def _scale_aerodynamics(self, model: Element) -> None:
        for aerodynamics in model.findall("aerodynamics"):
            if file_name := aerodynamics.attrib.pop("file", None):
                path = self._aircraft.directory / f"{file_name.removesuffix('.xml')}.xml"
                aerodynamics.extend(ElementTree.parse(path).getroot())
            for axis in aerodynamics.findall("axis"):
                name = axis.get("name", "").lower()
                for function in axis.findall("function"):
                    _scale_function(function, self._scales.get(_AXIS_ALIASES.get(name, name), 1.0))


def _scale_function(function: Element, scale: float) -> None:
    operations = [child for child in function if child.tag != "description"]
    product = Element("product")
    SubElement(product, "value").text = repr(scale)
    product.extend(operations)
    function[:] = [product]

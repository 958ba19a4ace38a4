"""The XML files that FlightGear needs: the protocol, the bridge and the aircraft."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import orjson

from sild.files import write_atomically
from sild.flight.aircraft import Aircraft
from sild.sims.flightgear import protocol
from sild.sims.flightgear.description import ENGINE_KIND_CODES, NAME_LENGTH
from sild.sims.flightgear.properties import (
    CONTROLS,
    UNSET_PROPERTY,
    compute_properties_checksum,
    expand_engines,
    resolve_paths,
)
from sild.sims.flightgear.protocol import CommandMessage, Status
from sild.sims.flightgear.telemetry import MAX_ENGINES, TELEMETRY_MARKER, list_columns

_BRIDGE_SCRIPTS = ("control.nas", "axes.nas", "description.nas", "bridge.nas")


def _write_xml(path: Path, root: Element) -> None:
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _add_element(parent: Element, tag: str, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, text in children.items():
        SubElement(element, name).text = str(text)
    return element


def _build_protocol_xml(aircraft: Aircraft | None) -> Element:
    root = Element("PropertyList")
    generic = SubElement(root, "generic")
    output = _add_element(generic, "output", binary_mode="true")
    _add_element(output, "chunk", name="marker", type="double", node=UNSET_PROPERTY, offset=TELEMETRY_MARKER)
    for name in Status._fields:
        _add_element(output, "chunk", name=name, type="double", node=f"/sild/status/{name}")
    for name, path, factor in list_columns(aircraft):
        _add_element(output, "chunk", name=name, type="double", node=path, factor=factor)
    commands = _add_element(generic, "input", binary_mode="true")
    for name in ("marker", *CommandMessage._fields, "end_marker"):
        _add_element(commands, "chunk", name=name, type="double", node=f"/sild/command/{name}")
    return root


def _build_bridge_xml(aircraft: Aircraft | None) -> Element:
    engine_count = aircraft.engines if aircraft else 0
    paths = {
        name: expand_engines(path, engine_count or MAX_ENGINES)
        for name, path in resolve_paths(aircraft).items()
    }
    constants = {
        "BRIDGE_VERSION": protocol.BRIDGE_VERSION,
        "MARKER": protocol.COMMAND_MARKER,
        "ANY_CLAIM": protocol.ANY_CLAIM,
        "OVERRIDE_THRESHOLD": protocol.OVERRIDE_THRESHOLD,
        "NOISE_DEADBAND": protocol.NOISE_DEADBAND,
        "OVERRIDE_DEBOUNCE_S": protocol.OVERRIDE_DEBOUNCE_S,
        "COMMAND_TIMEOUT_S": protocol.COMMAND_TIMEOUT_S,
        "MESSAGE_TYPE": dict(protocol.MessageType.__members__),
        "BRIDGE_FAULT": dict(protocol.BridgeFault.__members__),
        "END_REASON": dict(protocol.EndReason.__members__),
        "MESSAGE_FIELDS": CommandMessage._fields,
        "ENGINE_COUNT": engine_count,
        "ENGINE_KIND": ENGINE_KIND_CODES,
        "NAME_LENGTH": NAME_LENGTH,
        "PROPERTIES_CHECKSUM": compute_properties_checksum(aircraft),
        "SOURCE_PATHS": [engine_paths[0] for engine_paths in paths.values()],
        "CLOCK": paths["time_s"][0],
        "CONTROL_PATHS": {name: paths[name] for name in (*CONTROLS, "shared_throttle", "speedbrake_lever")},
    }
    script = "".join(f"var {name} = {orjson.dumps(value).decode()};\n" for name, value in constants.items())
    script += "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _BRIDGE_SCRIPTS)
    root = Element("PropertyList")
    _add_element(SubElement(root, "nasal"), "sild", script=script)
    return root


def _build_set_xml(aircraft: Aircraft) -> Element:
    root = Element("PropertyList")
    description = f"{aircraft.description} (sild)"
    sim = _add_element(root, "sim", description=description, aero=aircraft.jsbsim_model)
    SubElement(sim, "flight-model").text = "jsb"
    SubElement(SubElement(sim, "presets"), "running", type="bool").text = "true"
    SubElement(SubElement(SubElement(root, "controls"), "gear"), "gear-down", type="bool").text = "false"
    limits = _add_element(root, "limits", vne=aircraft.limits.vmo_kt)
    _add_element(limits, "mass-and-balance", **{"maximum-takeoff-mass-lbs": aircraft.limits.max_weight_lb})
    return root


def write_aircraft(aircraft: Aircraft, directory: Path) -> None:
    """Write the JSBSim model, with the files that it includes, as an aircraft of FlightGear."""
    source = aircraft.directory / f"{aircraft.jsbsim_model}.xml"
    model = ElementTree.parse(source).getroot()
    # In FlightGear these would open files, and sockets on every interface.
    for channel in [*model.findall("input"), *model.findall("output")]:
        model.remove(channel)
    _write_xml(directory / source.name, model)
    _write_xml(directory / f"{directory.name}-set.xml", _build_set_xml(aircraft))
    included_names = {f"{element.get('file', '').removesuffix('.xml')}.xml" for element in model.iter()}
    sections = [path for path in aircraft.directory.glob("*.xml") if path.name in included_names]
    for path in [
        *sections,
        *aircraft.directory.glob("Engines/*.xml"),
        *aircraft.directory.glob("Systems/*.xml"),
    ]:
        write_atomically(directory / path.relative_to(aircraft.directory), path.read_bytes())


def write_bridge(aircraft: Aircraft | None, protocol_path: Path, bridge_path: Path) -> None:
    """Write the generic protocol, and the configuration file that holds the bridge's script."""
    _write_xml(protocol_path, _build_protocol_xml(aircraft))
    _write_xml(bridge_path, _build_bridge_xml(aircraft))

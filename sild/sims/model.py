"""Load an aircraft's JSBSim model with no console output, socket or output file, and set its weight."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import jsbsim

from sild.errors import InputError
from sild.flight.aircraft import Aircraft

type _XmlEditor = Callable[[ElementTree.Element], None]

PAYLOAD_PROPERTY = "inertia/pointmass-weight-lbs[0]"
_MAX_ERROR_LENGTH = 400
_WEIGHT_TOLERANCE_LB = 0.5
_SENTINEL = 0.123456789


class _ErrorCollector(jsbsim.FGLogger):
    """Discards JSBSim's log, except for errors, which go into our own error message."""

    def __init__(self) -> None:
        self.errors = ""
        self._is_error = False

    def set_level(self, level: jsbsim.LogLevel) -> None:
        self._is_error = level in (jsbsim.LogLevel.ERROR, jsbsim.LogLevel.FATAL)

    def message(self, message: str) -> None:
        if self._is_error and len(self.errors) < _MAX_ERROR_LENGTH:
            self.errors += message


class _ThreadState(threading.local):
    """JSBSim has one logger for each thread."""

    def __init__(self) -> None:
        self.logger = _ErrorCollector()
        # JSBSim drops its reference in a C++ thread-local destructor, after the thread has left the
        # interpreter. Deallocating a Python object there is a segmentation fault.
        _leak_reference(self.logger)


def _leak_reference(instance: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(instance))


_thread_state = _ThreadState()


def load_model(aircraft: Aircraft, step_s: float, edit_xml: _XmlEditor | None = None) -> jsbsim.FGFDMExec:
    """Return `aircraft`'s model with a time step of `step_s`. Raise InputError if it is invalid.

    `edit_xml` changes a copy of the model's root element before it is loaded.
    """
    if aircraft.jsbsim_model is None:
        raise InputError(
            f"{aircraft.name} has no jsbsim_model in its profile, so it cannot fly on the embedded JSBSim "
            "or an emulator; fly it in its own simulator with `sild run --sim`, or use `sild aircraft import`"
        )
    path = aircraft.directory / f"{aircraft.jsbsim_model}.xml"
    logger = _thread_state.logger
    logger.errors = ""
    jsbsim.set_logger(logger)
    fdm = jsbsim.FGFDMExec(str(aircraft.directory))
    fdm.set_debug_level(0)
    fdm.disable_input()
    fdm.disable_output()
    fdm.set_dt(step_s)  # before loading, because filters read the time step only once
    try:
        is_loaded = _load_without_io(fdm, path, edit_xml) and fdm.run_ic()
    except (OSError, ElementTree.ParseError, RuntimeError) as error:
        is_loaded = False
        logger.errors = logger.errors or str(error)
    if not is_loaded:
        _leak_reference(fdm)  # freeing a model that names a missing property aborts the process
        raise InputError(f"JSBSim model {path} does not load: {' '.join(logger.errors.split())}")
    engine_count = fdm.get_propulsion().get_num_engines()
    if engine_count != aircraft.engines:
        raise InputError(
            f"{aircraft.name}: engines = {aircraft.engines}, but {path} has {engine_count}; correct it"
        )
    return fdm


def _load_without_io(fdm: jsbsim.FGFDMExec, path: Path, edit_xml: _XmlEditor | None) -> bool:
    """A disabled output still creates its file, so a model that declares any is loaded from a copy."""

    def load_directory(directory: Path) -> bool:
        engines, systems = (str(directory / name) for name in ("Engines", "Systems"))
        return fdm.load_model_with_paths(path.stem, str(directory), engines, systems, False)

    model = ElementTree.parse(path)
    io_elements = [element for element in model.getroot() if element.tag in ("input", "output")]
    if edit_xml:
        edit_xml(model.getroot())
    elif not io_elements:
        return load_directory(path.parent)
    for element in io_elements:
        model.getroot().remove(element)
    with TemporaryDirectory() as temporary_directory:
        for entry in path.parent.iterdir():
            if entry != path:
                Path(temporary_directory, entry.name).symlink_to(entry)
        model.write(Path(temporary_directory, path.name))
        return load_directory(Path(temporary_directory))


def find_driven_properties(fdm: jsbsim.FGFDMExec, names: Sequence[str]) -> set[str]:
    """Return those of `names` that the model writes. JSBSim defines the others too, as a constant 0."""
    for name in names:
        fdm[name] = _SENTINEL
    fdm.run_ic()
    driven = {name for name in names if fdm[name] != _SENTINEL}
    for name in set(names) - driven:
        fdm[name] = 0.0
    return driven


def _list_tank_properties(fdm: jsbsim.FGFDMExec) -> list[str]:
    manager = fdm.get_property_manager()
    names: list[str] = []
    while manager.hasNode(name := f"propulsion/tank[{len(names)}]/contents-lbs"):
        names.append(name)
    return names


def fill_tanks(fdm: jsbsim.FGFDMExec, fuel_lb: float) -> float:
    """Fill every tank to the same fraction. Return the fuel loaded, which the capacity limits."""
    tanks = _list_tank_properties(fdm)
    for tank in tanks:
        fdm[tank] = 1e9  # JSBSim clamps this to the capacity, which has no property of its own
    capacity_lb = sum(fdm[tank] for tank in tanks)
    if fuel_lb < capacity_lb:
        for tank in tanks:
            fdm[tank] *= fuel_lb / capacity_lb
    return min(fuel_lb, capacity_lb)


def set_gross_weight(
    fdm: jsbsim.FGFDMExec, aircraft: Aircraft, weight_lb: float, fuel_lb: float | None
) -> None:
    """Load `fuel_lb` of fuel, or as much as fits if it is None. The first point mass is the payload."""
    has_payload_station = fdm.get_property_manager().hasNode(PAYLOAD_PROPERTY)
    if has_payload_station:
        fdm[PAYLOAD_PROPERTY] = 0.0
    # Weigh it with full tanks, because empty tanks stop the engines.
    capacity_lb = fill_tanks(fdm, aircraft.limits.max_fuel_lb)
    fdm.run_ic()
    useful_load_lb = weight_lb - (fdm["inertia/weight-lbs"] - capacity_lb)
    requested_fuel_lb = min(useful_load_lb, capacity_lb) if fuel_lb is None else fuel_lb
    prefix = f"{aircraft.name}: weight {weight_lb:,.0f} lb"
    if not 0.0 < requested_fuel_lb <= useful_load_lb + _WEIGHT_TOLERANCE_LB:
        raise InputError(
            f"{prefix} leaves no room for the fuel in a JSBSim model of "
            f"{weight_lb - useful_load_lb:,.0f} lb; correct empty_weight_lb in the profile"
        )
    loaded_fuel_lb = fill_tanks(fdm, requested_fuel_lb)
    if fuel_lb is not None and loaded_fuel_lb < fuel_lb - _WEIGHT_TOLERANCE_LB:
        raise InputError(
            f"{aircraft.name}: fuel {fuel_lb:,.0f} lb is more than the tanks' {loaded_fuel_lb:,.0f} lb"
        )
    payload_lb = useful_load_lb - loaded_fuel_lb
    if has_payload_station:
        fdm[PAYLOAD_PROPERTY] = max(payload_lb, 0.0)
    elif payload_lb > _WEIGHT_TOLERANCE_LB:
        raise InputError(f"{prefix} needs a payload station; add a <pointmass> to the JSBSim model")

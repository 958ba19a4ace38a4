# sild's end of the link inside FlightGear. Messages arrive under /sild/command, and only the bridge moves
# a control. `sild setup flightgear` concatenates the constants from xml_files.py, control.nas, axes.nas,
# description.nas and this file.

var MONITOR_PERIOD_S = 0.25;
var DESCRIPTION_PERIOD_S = 2;
var CLEAN_START_DURATION_S = 7;
var FLAPS_LEVER = "/controls/flight/flaps";
var STANDARD_TEMPERATURE_C = 15;
var STANDARD_PRESSURE_INHG = 29.92126;

var flight_id = 0;
var engine_count = ENGINE_COUNT;
var pending_reposition = nil;

var handle_hold = func(message) {
    if (!is_within(message.throttle, 0, 1)) return;
    foreach (var name; ["elevator", "aileron", "rudder", "release_elevator"]) {
        if (!is_within(message[name], -1, 1)) return;
    }
    foreach (var axis; axes) {
        var is_same_claim = axis.claim and axis.claim == message[axis.name ~ "_claim"];
        if (is_same_claim and message.counter <= axis.counter) return;  # a late or duplicate datagram
    }
    foreach (var axis; axes) axis.hold(message[axis.name ~ "_claim"], message);
    set_status("counter", message.counter);
};

var handle_release = func(message) {
    foreach (var axis; axes) {
        var claim = message[axis.name ~ "_claim"];
        axis.end_claim(END_REASON.RELEASED, claim == ANY_CLAIM ? axis.claim : claim);
    }
};

var set_load = func(fuel_lb, payload_lb) {
    var tanks = props.globals.getNode("/consumables/fuel").getChildren("tank");
    var get_capacity_gal = func(tank) { return tank.getValue("capacity-gal_us") or 0; };
    var total_capacity_gal = 0;
    foreach (var tank; tanks) total_capacity_gal += get_capacity_gal(tank);
    foreach (var tank; tanks) {
        tank.setValue("level-lbs", fuel_lb * get_capacity_gal(tank) / total_capacity_gal);
    }
    setprop("/fdm/jsbsim/inertia/pointmass-weight-lbs", payload_lb);
};

var set_wind = func(from_deg, speed_kt, turbulence) {
    setprop("/environment/wind-from-north-fps", speed_kt * KT2FPS * math.cos(from_deg * D2R));
    setprop("/environment/wind-from-east-fps", speed_kt * KT2FPS * math.sin(from_deg * D2R));
    setprop("/environment/turbulence/magnitude-norm", turbulence);
};

var set_standard_weather = func {
    setprop("/environment/config/enabled", 0);
    setprop("/environment/temperature-sea-level-degc", STANDARD_TEMPERATURE_C);
    setprop("/environment/pressure-sea-level-inhg", STANDARD_PRESSURE_INHG);
    set_wind(0, 0, 0);
};

# FlightGear 2020 trims to the geocentric horizontal, which is up to 0.19 degrees from the geodetic one.
var set_level_flight_path = func {
    if (num(split(".", getprop("/sim/version/flightgear"))[0]) > 2020) return;
    var presets = props.globals.getNode("/sim/presets");
    var tilt_deg = 0.1924 * math.sin(2 * presets.getValue("latitude-deg") * D2R);
    presets.setValue("glideslope-deg", -tilt_deg * math.cos(presets.getValue("heading-deg") * D2R));
};

var handle_reposition = func(message) {
    if (!is_within(message.lat_deg, -90, 90) or !is_within(message.lon_deg, -180, 180)) return;
    if (!is_within(message.altitude_ft, 0, 100000) or !is_within(message.tas_kt, 1, 1000)) return;
    end_flight();
    pending_reposition = message;
    props.globals.getNode("/sim/presets").setValues({
        "latitude-deg": message.lat_deg, "longitude-deg": message.lon_deg, "altitude-ft": message.altitude_ft,
        "heading-deg": message.heading_deg, "pitch-deg": 0, "roll-deg": 0, "onground": 0, "trim": 1,
        "airport-id": "", "runway": "", "parkpos": "", "vor-id": "", "ndb-id": "", "fix": "",
        "speed-set": "UVW", "uBody-fps": message.tas_kt * KT2FPS, "vBody-fps": 0, "wBody-fps": 0,
    });
    set_level_flight_path();
    var surfaces = pitch_axis.controls.elevator ~ roll_axis.controls.aileron ~ roll_axis.controls.rudder;
    foreach (var control; surfaces) control.write(0);
    set_standard_weather();
    settimer(func {
        fgcommand("reposition");
        set_load(message.fuel_lb, message.payload_lb);
    }, 0, 1);
};

# FlightGear trims in calm air. Adding the wind to the trimmed velocity keeps the airspeed.
var add_wind_after_trim = func(message) {
    set_wind(message.wind_from_deg, message.wind_kt, message.turbulence);
    foreach (var direction; ["north", "east"]) {
        var path = "/velocities/speed-" ~ direction ~ "-fps";
        setprop(path, getprop(path) - getprop("/environment/wind-from-" ~ direction ~ "-fps"));
    }
};

var handle_message = func {
    if (getprop("/sild/command/marker") != MARKER or getprop("/sild/command/end_marker") != MARKER) return;
    var message = {};
    foreach (var name; MESSAGE_FIELDS) {
        message[name] = getprop("/sild/command/" ~ name);
        if (message[name] == nil) return;  # NaN reads as nil
    }
    if (message.type == MESSAGE_TYPE.RELEASE) handle_release(message);
    elsif (message.type == MESSAGE_TYPE.PING) set_status("counter", message.counter);
    elsif (!flight_id or message.flight_id != flight_id) return;
    elsif (message.type == MESSAGE_TYPE.HOLD) handle_hold(message);
    elsif (message.type == MESSAGE_TYPE.REPOSITION) handle_reposition(message);
};

var get_fault = func {
    if (getprop("/sim/replay/replay-state")) return BRIDGE_FAULT.REPLAY;
    if (getprop("/sim/crashed")) return BRIDGE_FAULT.CRASHED;
    return BRIDGE_FAULT.NONE;
};

# At an airport above sea level on a non-standard day, the METAR's QNH is not the sea-level pressure.
var get_qnh_inhg = func {
    var follows_metar = getprop("/environment/config/enabled") and getprop("/environment/metar/valid")
        and getprop("/environment/params/metar-updates-environment");
    if (follows_metar) return getprop("/environment/metar/pressure-inhg");
    return getprop("/environment/pressure-sea-level-inhg");
};

var update_status = func {
    setprop("/sild/qnh-inhg", get_qnh_inhg());
    var missing_mask = 0;
    forindex (var bit; SOURCE_PATHS) if (getprop(SOURCE_PATHS[bit]) == nil) missing_mask += math.pow(2, bit);
    set_status("missing_mask", missing_mask);
    var autopilot_mask = 0;
    forindex (var bit; axes) if (axes[bit].has_autopilot()) autopilot_mask += math.pow(2, bit);
    set_status("autopilot_mask", autopilot_mask);
    set_status("fault", get_fault());
    # With no profile, the count is the most that have run, so that an engine failure does not change it.
    if (!ENGINE_COUNT) engine_count = math.max(engine_count, count_running_engines());
    set_status("engine_count", engine_count);
};

# The timeout counts periods, not seconds, so that a stall of FlightGear itself does not trigger it.
var monitor_timer = maketimer(MONITOR_PERIOD_S, func {
    update_status();
    if (getprop("/sim/freeze/clock")) return;
    foreach (var axis; axes) {
        axis.periods_since_command += 1;
        if (axis.claim and axis.periods_since_command * MONITOR_PERIOD_S > COMMAND_TIMEOUT_S) axis.suspend();
    }
});

var end_flight = func {
    flight_id = 0;
    set_status("flight_id", flight_id);
    pitch_axis.release_elevator = 0;
    foreach (var axis; axes) axis.release();
};

# The flight is announced after the flight model's first steps, so that every reading belongs to it.
var announce_timer = maketimer(0, func {
    if (getprop(CLOCK) - getprop("/sild/status/start_s") < 0.05) return;
    announce_timer.stop();
    update_status();
    update_description();
    flight_id = systime();
    set_status("flight_id", flight_id);
});

var begin_flight = func {
    if (pending_reposition != nil) add_wind_after_trim(pending_reposition);
    pending_reposition = nil;
    set_status("start_s", getprop(CLOCK));
    announce_timer.start();
};

if (getprop("/sild/start/fuel-lb")) {
    set_load(getprop("/sild/start/fuel-lb"), getprop("/sild/start/payload-lb"));
    set_level_flight_path();
}
# The c172p takes any start in the air for an approach, and extends its flaps 5 s later. sild's is a cruise.
if (getprop("/sild/start/is-clean")) setlistener(FLAPS_LEVER, func(lever) {
    var is_starting = getprop(CLOCK) - (getprop("/sild/status/start_s") or 0) < CLEAN_START_DURATION_S;
    if (is_starting and lever.getValue()) lever.setValue(0);
});
monitor_timer.start();
# An aircraft's own scripts may select its variant some time after the start.
var description_timer = maketimer(DESCRIPTION_PERIOD_S, update_description);
description_timer.start();
setlistener("/sild/command/end_marker", handle_message);
setlistener("/sim/signals/reinit", func(signal) { if (signal.getBoolValue()) end_flight(); });
setlistener("/sim/signals/fdm-initialized", func(signal) { if (signal.getBoolValue()) begin_flight(); });
set_status("properties_checksum", PROPERTIES_CHECKSUM);
set_status("bridge_version", BRIDGE_VERSION);

// The flight mode annunciator, and the line below it that says what needs attention.
import { formatDuration, formatNumber, select, setText } from "./dom.js";

const MODE_CHANGE_HIGHLIGHT_MS = 10000;
const ALTITUDE_CAPTURE_FT = 150;
const SIGNALS_BY_AXIS = {
  thrust: ["speed_kt", "throttle"],
  roll: ["heading_deg", "bank_deg", "aileron", "rudder"],
  pitch: ["altitude_ft", "vertical_speed_fpm", "pitch_deg", "elevator"],
};
const modeChanges = new Map();

function getMode(axis, { targets, route, state }) {
  if (axis === "thrust") return { mach: "MACH", econ: "ECON" }[targets.speed_mode] ?? "SPEED";
  if (axis === "roll") return route ? "LNAV" : "HDG SEL";
  if (route?.phase) return `VNAV ${{ climb: "CLB", cruise: "CRZ", descent: "DES" }[route.phase]}`;
  const errorFt = (targets.pressure_altitude_ft ?? state.altitude_ft) - state.altitude_ft;
  if (Math.abs(errorFt) < ALTITUDE_CAPTURE_FT) return "ALT HOLD";
  return errorFt > 0 ? "CLIMB" : "DESCEND";
}

/** Return the mode, the line below it, and the class that colors them. */
function describeAxis(axis, status) {
  if (!status.engaged_axes.includes(axis)) return ["OFF", "", "off"];
  if (status.recovering_from) return ["RECOVERY", status.recovering_from, "caution"];
  // A user's controller may ignore the targets, so its name replaces the mode.
  const [userController] = SIGNALS_BY_AXIS[axis].map((signal) => status.owners[signal]).filter((name) => Object.hasOwn(status.controllers, name));
  const mode = userController ?? getMode(axis, status);
  if (status.reduced_gain_axes.includes(axis)) return [mode, "gain reduced", "caution"];
  if (axis === "thrust" && status.targets.speed_limited) return [mode, "speed limited", "caution"];
  return [mode, userController ? "controller" : ({ thrust: status.laws.speed, roll: status.laws.heading }[axis] ?? ""), "engaged"];
}

/** Return the most urgent notice and its class. */
function getNotice({ link, link_health: health, verdict, released_because: reason, engaged_axes: axes }) {
  const releasedAxes = Object.keys(SIGNALS_BY_AXIS).filter((axis) => !axes.includes(axis)).join(", ").toUpperCase();
  const release = reason && releasedAxes ? `${axes.length ? `${releasedAxes} ` : ""}DISENGAGED: ${reason}` : "";
  if (link !== "live") return [`SIMULATOR ${link.toUpperCase()}${release && ` · ${release}`}`, link === "lost" ? "warning" : "caution"];
  if (release) return [release + (health.problem ? ` · cannot engage: ${health.problem}` : ""), axes.length ? "caution" : "warning"];
  if (health.problem) return [`Cannot engage: ${health.problem}`, "caution"];
  if (verdict.failures.length) return [`FAILED: ${verdict.failures[0]}`, "warning"];
  return [axes.length ? `Engaged: ${axes.join(", ")}` : "Observing: you have the controls", ""];
}

export function renderAnnunciator(status) {
  for (const axis in SIGNALS_BY_AXIS) {
    const [mode, detail, className] = describeAxis(axis, status), element = select(`#${axis}-mode`);
    if (modeChanges.get(axis)?.mode !== mode) modeChanges.set(axis, { mode, timeMs: modeChanges.has(axis) ? performance.now() : -Infinity });
    element.className = className + (performance.now() - modeChanges.get(axis).timeMs < MODE_CHANGE_HIGHLIGHT_MS ? " changed" : "");
    setText(element.querySelector("strong"), mode);
    setText(element.querySelector("span"), detail);
  }
  const [notice, className] = getNotice(status), timeScale = status.link_health.time_scale;
  setText(select("#notice"), notice);
  select("#notice").className = className;
  const footer = [
    `${status.aircraft} on ${status.sim}`,
    formatDuration(status.sim_time_s),
    Math.abs((timeScale ?? 1) - 1) > 0.2 && `time ×${formatNumber(timeScale, "", 1)}`,
    `link ${status.link}`,
    `${status.tick.hz} Hz, ${formatNumber(status.tick.missed)} ticks missed`,
    `verdict ${status.verdict.outcome}`,
    `sild ${status.version}`,
  ];
  setText(select("footer"), footer.filter(Boolean).join(" · "));
}

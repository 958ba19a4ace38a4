// The figures of the route, the fuel and the schedule, and the list of events.
import { sendCommand } from "./connection.js";
import { createElement, formatCompact, formatDuration, formatNumber, formatSigned, renderIfChanged, renderReadouts, select } from "./dom.js";

const EVENT_METADATA = new Set(["event", "level", "timestamp", "tick", "sim_time_s", "traceback", "digest"]);
const MAX_EVENT_LENGTH = 400;

select("#reload").onclick = () => sendCommand("reload");
select("#rollback").onclick = () => sendCommand("rollback");
select("#auto-gains").onclick = () => sendCommand("gains", { auto: true });

function renderRoute({ route, state, advice }) {
  const lateS = route?.required_arrival_time_s && route.arrival_time_s && route.arrival_time_s - route.required_arrival_time_s;
  renderReadouts(select("#route dl"), [
    ["Next", route ? `${route.waypoint ?? "joining"} ${formatNumber(route.waypoint_distance_nm, " NM")}` : "no route"],
    ["To go", formatNumber(route?.distance_to_go_nm, " NM")],
    ["Time to go", formatDuration(route?.time_to_go_s)],
    ["Late by", formatSigned(lateS, " s")],
    ["Wind", state.wind_kt !== null && (state.wind_kt < 0.5 ? "calm" : `${formatNumber(state.wind_from_deg, "°")}/${formatNumber(state.wind_kt, " kt")}`)],
  ]);
  renderReadouts(select("#vertical dl"), [
    ["Phase", route?.phase],
    ["Top of descent", formatNumber(route?.top_of_descent_nm, " NM")],
    ["Off path", formatSigned(route?.path_error_ft, " ft")],
    ["Advised", formatNumber(route?.advised_altitude_ft, " ft"), "caution"],
    ["Best level", formatNumber(advice?.best_level_ft, " ft")],
    ["Ground speed", formatNumber(state.ground_speed_kt, " kt")],
  ]);
}

function renderFuel({ fuel, state, route, budget, fuel_model: model }) {
  const fit = { true: "fits", false: "does not fit", null: "unchecked" }[model?.schedule_fits];
  renderReadouts(select("#fuel dl"), [
    ["Aboard", formatNumber(state.fuel_lb, " lb") || "unknown"],
    ["On arrival", formatNumber(route?.fuel_on_arrival_lb, " lb"), route?.fuel_on_arrival_lb < 0 ? "warning" : ""],
    ["Burned against plan", formatSigned(route?.fuel_against_plan_lb, " lb") || "no plan"],
    ["Planned on arrival", formatNumber(route?.planned_fuel_on_arrival_lb, " lb")],
    ["Budget", budget && `${formatNumber(budget.burned_lb)} of ${formatNumber(budget.budget_lb, " lb")}`],
    ["Used", formatNumber(fuel.used_lb, " lb")],
    ["Flow", formatNumber(fuel.flow_pph, " lb/h")],
    ["Per mile", formatNumber(fuel.lb_per_nm, " lb/NM", 2)],
    ["Flow against model", formatSigned(model?.flow_error_pct, "%", 1)],
    ["Schedule's model", fit, model?.schedule_fits === false ? "caution" : ""],
    ["Learned model", model?.source === "learned" && `${model.phase ?? ""} ${formatNumber(model.best_speed_kt, " kt")}`],
  ]);
}

function renderSchedule({ schedule }) {
  renderReadouts(select("#schedule dl"), [
    ["File", schedule?.file?.split("/").at(-1) ?? "none"],
    ["Entries", formatNumber(schedule?.entries)],
    ["Digest", schedule?.digest.slice(0, 8)],
    ["Outside its range", schedule?.outside.join(", "), "caution"],
    ["Set by hand", schedule?.overridden.join(", "), "caution"],
  ]);
}

export function renderFigures(status) {
  renderRoute(status);
  renderFuel(status);
  renderSchedule(status);
}

/** A route or a schedule is shown by its name. */
function formatField(value) {
  if (Array.isArray(value)) return value.map(formatField).join(",");
  if (value && typeof value === "object") return value.name ?? value.file ?? `(${formatFields(value)})`;
  return typeof value === "string" ? value : formatCompact(value);
}

function formatFields(fields) {
  const entries = Object.entries(fields).filter(([name, value]) => !EVENT_METADATA.has(name) && value !== null);
  return entries.map(([name, value]) => `${name}=${formatField(value)}`).join(" ");
}

function buildEventRow(event) {
  const className = { warning: "caution", error: "warning" }[event.level] ?? "";
  const text = createElement("span", "", {}, createElement("strong", event.event, { className }), " ", createElement("span", formatFields(event).slice(0, MAX_EVENT_LENGTH)));
  return createElement("li", "", {}, createElement("time", formatDuration(event.sim_time_s)), text);
}

export function renderEvents({ events }) {
  renderIfChanged(select("#events ol"), events, () => events.map(buildEventRow).reverse());
}

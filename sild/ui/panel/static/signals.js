// Live plots of the signals that the user selects, one above another.
import { buildAxis, buildLine, drawChart, escapeMarkup, getExtent } from "./charts.js";
import { createElement, formatCompact, renderIfChanged, select } from "./dom.js";
import { getHistory, listSignals } from "./history.js";

const MAX_PLOTS = 5;
const TARGET_SIGNALS = new Map([["state.ias_kt", "targets.speed_kt"], ["state.altitude_ft", "targets.pressure_altitude_ft"], ["state.heading_deg", "targets.heading_deg"], ["state.mach", "targets.mach"]]);
const picker = select("#signal-picker select");
let selectedNames = ["state.ias_kt", "state.altitude_ft", "state.throttle"];

function renderSelection(names) {
  selectedNames = names.slice(-MAX_PLOTS);
  const buildButton = (name) => createElement("button", `${name} ×`, { ariaLabel: `Remove ${name}`, onclick: () => renderSelection(selectedNames.filter((other) => other !== name)) });
  select("#selected-signals").replaceChildren(...selectedNames.map(buildButton));
}

picker.form.onsubmit = (event) => {
  event.preventDefault();
  if (picker.value) renderSelection([...new Set([...selectedNames, picker.value])]);
};
renderSelection(selectedNames);

export function renderSignalPicker() {
  if (picker.form.contains(document.activeElement)) return;
  renderIfChanged(picker, listSignals(), (names) => [
    createElement("option", "Choose a signal", { value: "" }),
    ...names.toSorted().map((name) => createElement("option", name, { value: name })),
  ]);
}

export function drawSignals(element) {
  const timesS = getHistory("state.time_s"), nowS = timesS.findLast(Number.isFinite), x = timesS.map((timeS) => timeS - nowS);
  const xaxis = buildAxis({ range: [Math.min(x.find(Number.isFinite) ?? 0, -30), 0], ticksuffix: " s", nticks: 6, anchor: "free", position: 0 });
  const layout = { xaxis, annotations: [] }, fraction = 1 / selectedNames.length, titleFraction = 20 / element.clientHeight;
  const traces = selectedNames.flatMap((name, index) => {
    const suffix = index ? index + 1 : "", top = 1 - index * fraction - titleFraction, values = getHistory(name), latest = values.at(-1);
    const targetValues = TARGET_SIGNALS.has(name) ? getHistory(TARGET_SIGNALS.get(name)) : [], [low, high] = getExtent([...values, ...targetValues]);
    // A minimum span keeps a constant signal from being scaled to its rounding noise.
    const padding = Math.max(0.1 * (high - low), 0.002 * Math.abs(high)) || 1;
    layout[`yaxis${suffix}`] = buildAxis({ domain: [Math.max(0, 1 - (index + 1) * fraction), top], nticks: 4, range: [low - padding, high + padding] });
    const text = `${escapeMarkup(name, 60)}  <b>${Number.isFinite(latest) ? formatCompact(latest) : "–"}</b>`;
    layout.annotations.push({ text, xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom", borderpad: 0, showarrow: false });
    const lines = [buildLine(x, targetValues, "route", { width: 1.5, dash: "dash" }), buildLine(x, values, "series", { width: 1.5 })];
    return lines.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  return drawChart(element, traces, layout);
}

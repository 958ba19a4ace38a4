// What the charts share: their colors, their layout, and the call to Plotly.

const MAX_WAYPOINT_MARKERS = 100;

export const getColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** Plotly interprets HTML tags and entities, and TeX between dollar signs, in every label. */
export const escapeMarkup = (text, maxLength) => text.slice(0, maxLength).replace(/\p{C}/gu, "\ufffd").replace(/[<>&$%]/g, (character) => `&#${character.charCodeAt(0)};`);

export function getExtent(values) {
  const finiteValues = values.filter(Number.isFinite);
  return finiteValues.length ? [finiteValues.reduce((a, b) => Math.min(a, b)), finiteValues.reduce((a, b) => Math.max(a, b))] : [0, 0];
}

export const buildAxis = (settings) => ({ type: "linear", gridcolor: getColor("grid"), zeroline: false, tickformat: ",.6~r", ...settings });

export const buildLine = (x, y, color, settings) => ({ x, y, mode: "lines", line: { color: getColor(color), width: 2, ...settings } });

export const buildAircraftMarker = (x, y, angleDeg) => ({ x: [x], y: [y], mode: "markers", cliponaxis: false,
  marker: { symbol: "arrow", size: 18, angle: angleDeg, standoff: 0, color: getColor("text"), line: { color: getColor("card"), width: 1 } } });

/** Label as many waypoints as fit, the active one first. The scales are in pixels for each unit. */
export function buildWaypointMarkers(waypoints, xScale, yScale) {
  const labeled = [];
  for (const waypoint of waypoints.toSorted((first, second) => second.isActive - first.isActive)) {
    const overlaps = (other) => Math.abs(other.x - waypoint.x) * xScale < 9 * Math.max(other.name.length, waypoint.name.length) && Math.abs(other.y - waypoint.y) * yScale < 18;
    if (!labeled.some(overlaps)) labeled.push(waypoint);
  }
  if (waypoints.length > MAX_WAYPOINT_MARKERS) waypoints = labeled;
  const colors = waypoints.map(({ isActive }) => getColor(isActive ? "route" : "muted"));
  const text = waypoints.map((waypoint) => (labeled.includes(waypoint) ? escapeMarkup(waypoint.name, 24) : ""));
  return { x: waypoints.map(({ x }) => x), y: waypoints.map(({ y }) => y), text, mode: "markers+text",
    textposition: "top right", cliponaxis: false, textfont: { color: colors }, marker: { symbol: "star-diamond", size: 10, color: colors } };
}

/** The charts are static, so that a touch on one scrolls the page. */
export function drawChart(element, traces, layout) {
  const base = { width: element.clientWidth, height: element.clientHeight, showlegend: false, paper_bgcolor: "transparent", plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: getColor("muted") }, margin: { l: 56, r: 12, t: 6, b: 24 } };
  return Plotly.react(element, traces, { ...base, ...layout }, { staticPlot: true });
}

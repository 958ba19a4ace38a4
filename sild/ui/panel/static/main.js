// Passes each message to the parts of the page, and marks the page when its data is stale.
import { renderAnnunciator } from "./annunciator.js";
import { connect, showRefusal } from "./connection.js";
import { renderControllers } from "./controllers.js";
import { select, setText } from "./dom.js";
import { appendGap, appendSample } from "./history.js";
import { renderModeControlPanel } from "./mcp.js";
import { drawMap, drawProfile } from "./navigation.js";
import { renderEvents, renderFigures } from "./readouts.js";
import { drawSignals, renderSignalPicker } from "./signals.js";

const STALE_TIMEOUT_MS = 2000;
const CHART_PERIOD_MS = 330;
const INPUT_PAUSE_MS = 500;
const CHARTS = [[select("#map"), drawMap], [select("#profile"), drawProfile], [select("#plots"), drawSignals]];
const latest = { profile: {}, controllers: { controllers: [] } };
let staleTimer;
let chartIndex = 0;
let lastPressMs = -Infinity;

/** Disengage stays enabled, because it may still get through. */
function setStale(reason) {
  if (reason && !document.body.classList.contains("stale")) appendGap();
  document.body.classList.toggle("stale", Boolean(reason));
  select("#controls").disabled = select("main").inert = Boolean(reason);
  setText(select("#stale span"), reason ?? "");
}

function handleStatus(status) {
  clearTimeout(staleTimer);
  setStale(status.error);
  if (status.error) return;
  staleTimer = setTimeout(setStale, STALE_TIMEOUT_MS, "the daemon has not answered for 2 s");
  latest.status = status;
  document.body.classList.toggle("frozen", status.link !== "live");
  renderAnnunciator(status);
  renderModeControlPanel(status);
  renderFigures(status);
  appendSample(status, latest.controllers.controllers);
}

function handleMessage(topic, content) {
  if (topic === "status") return handleStatus(content);
  latest[topic] = content;
  if (topic === "events") renderEvents(content);
  else if (latest.laws) renderControllers(latest.controllers.controllers, latest.laws);
}

// One chart at a time, and only if it is in view and no button has just been pressed, so that a click does not wait.
function drawNextChart() {
  setTimeout(drawNextChart, CHART_PERIOD_MS);
  if (!latest.status || document.hidden || performance.now() - lastPressMs < INPUT_PAUSE_MS) return;
  const [element, draw] = CHARTS[chartIndex++ % CHARTS.length], { top, bottom } = element.getBoundingClientRect();
  if (bottom > 0 && top < innerHeight) draw(element, latest.status, latest.profile);
  renderSignalPicker();
}

select("#refusal button").onclick = () => showRefusal(null);
document.addEventListener("pointerdown", () => (lastPressMs = performance.now()));
connect(handleMessage);
drawNextChart();

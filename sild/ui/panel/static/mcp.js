// The mode control panel: a window for each target, the switches, and the disengage bar.
import { sendCommand, showRefusal } from "./connection.js";
import { formatHeading, formatNumber, formatSigned, select, setText } from "./dom.js";

const AXES = ["thrust", "roll", "pitch"];
const DRAFT_TIMEOUT_MS = 15000;
const STEPS_BY_KEY = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
const DEFAULT_TRANSITION_ALTITUDE_FT = 18000;
let status;

const formatMach = (mach) => formatNumber(mach, "", 3).replace(/^0/, "").replace(/0$/, "");
const formatWhole = (value) => (Number.isFinite(value) ? String(Math.round(value)) : "");
const addSteps = (value, stepCount, size) => (Math.round(value / size) + stepCount) * size;
const isMach = (text) => /^M/i.test(text) || parseNumber(text) < 1;

/** Accepts 250, .78, M0.78, 0,78, 35,000 and FL350. Anything else is NaN. */
function parseNumber(text) {
  const digits = text.trim().replace(/^(FL|M)\s*/i, "").replace(/^([1-9]\d?),(\d{3})$/, "$1$2").replace(",", ".");
  return /^-?(\d+\.?\d*|\.\d+)$/.test(digits) ? Number(digits) : NaN;
}

// `describe` gives the window's text, its mode and the line below. Where `needsConfirmation` is true, a change
// would override the route, so a step only preselects the value.
const TARGETS = {
  speed: {
    describe: ({ targets, state }) => [
      targets.speed_mode === "mach" ? formatMach(targets.mach) : formatWhole(targets.speed_kt),
      { mach: "MACH", econ: "ECON" }[targets.speed_mode] ?? "KT",
      `${formatNumber(state.ias_kt, " kt")}  ${state.mach === null ? "" : `M${formatNumber(state.mach, "", 3).replace(/^0/, "")}`}`,
    ],
    getActual: ({ state }) => formatWhole(state.ias_kt),
    step: (text, count) => (isMach(text) ? formatMach(addSteps(parseNumber(text), count, 0.01)) : formatWhole(addSteps(parseNumber(text), count, 1))),
    toParams: (value, text) => (isMach(text) ? { mach: value } : { speed_kt: value }),
  },
  heading: {
    describe: ({ targets, state, route }) => [route ? "" : formatHeading(targets.heading_deg), route ? "LNAV" : "TRUE", formatHeading(state.heading_deg).replace(/\d$/, "$&°")],
    getActual: ({ state }) => formatHeading(state.heading_deg),
    step: (text, count) => formatHeading(addSteps(parseNumber(text), count, 1) + 360),
    toParams: (value) => ({ heading_deg: value }),
    needsConfirmation: ({ route }) => route,
  },
  altitude: {
    describe({ targets: { altitude_ft: altitudeFt, altimeter, pressure_altitude_ft: pressureAltitudeFt }, state }) {
      const isLowFlightLevel = altimeter === "standard" && altitudeFt < DEFAULT_TRANSITION_ALTITUDE_FT && altitudeFt % 100 === 0;
      const indicatedFt = state.altitude_ft === null ? null : state.altitude_ft + (pressureAltitudeFt === null ? 0 : altitudeFt - pressureAltitudeFt);
      return [
        isLowFlightLevel ? `FL${altitudeFt / 100}` : formatWhole(altitudeFt),
        { qnh: "QNH", standard: "STD" }[altimeter] ?? "FT",
        `${formatNumber(indicatedFt, " ft")}  ${formatSigned(state.vertical_speed_fpm && Math.round(state.vertical_speed_fpm / 50) * 50, " fpm")}`,
      ];
    },
    getActual: ({ state }) => formatWhole(state.altitude_ft),
    step: (text, count) => (/^FL/i.test(text) ? `FL${addSteps(parseNumber(text), count, 1)}` : formatWhole(addSteps(parseNumber(text), count, 100))),
    toParams: (value, text) => (/^FL/i.test(text) ? { flight_level: value } : { altitude_ft: value }),
    needsConfirmation: ({ route }) => route?.phase,
  },
  "cost-index": {
    describe: ({ targets }) => [formatWhole(targets.cost_index), "CI", targets.speed_mode === "econ" ? "" : "selects ECON"],
    getActual: () => "0",
    step: (text, count) => formatWhole(Math.max(0, addSteps(parseNumber(text), count, 1))),
    toParams: (value) => ({ cost_index: value }),
  },
};

/** Shows the daemon's target, except while it holds a draft or a value that awaits its reply. */
class TargetWindow {
  #draftTimer = null;
  #pendingCount = 0;
  #holdUntilMs = 0;

  constructor(name, target) {
    Object.assign(this, { name, target, form: select(`#${name}`), input: select(`#${name}-input`) });
    this.input.onfocus = () => this.input.select();
    this.input.oninput = () => this.#setDraft(true);
    this.input.onkeydown = (event) => {
      if (event.key === "Escape") this.#setDraft(false);
      if (!Object.hasOwn(STEPS_BY_KEY, event.key)) return;
      event.preventDefault();
      this.#step(STEPS_BY_KEY[event.key]);
    };
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.#send();
      if (document.activeElement === this.input) this.input.select();
    };
    for (const button of this.form.querySelectorAll("[data-steps]")) button.onclick = () => this.#step(Number(button.dataset.steps));
  }

  #setDraft(isDraft) {
    clearTimeout(this.#draftTimer);
    this.#draftTimer = isDraft ? setTimeout(() => this.#setDraft(false), DRAFT_TIMEOUT_MS) : null;
    this.form.classList.toggle("draft", isDraft);
    this.form.querySelector(".apply").hidden = !isDraft;
  }

  #step(count) {
    this.input.value = this.target.step(this.input.value || this.target.getActual(status), count);
    if (this.target.needsConfirmation?.(status)) this.#setDraft(true);
    else this.#send();
  }

  async #send() {
    const text = this.input.value.trim(), value = parseNumber(text);
    this.#setDraft(false);
    if (Number.isNaN(value)) return showRefusal(`NOT SENT: ${this.name} "${text}" is not a number`);
    this.#pendingCount++;
    const isAccepted = await sendCommand("set", this.target.toParams(value, text));
    this.#pendingCount--;
    // A status that was polled before the command may still be on its way.
    this.#holdUntilMs = isAccepted ? performance.now() + 300 : 0;
  }

  render() {
    const [text, mode, actual] = this.target.describe(status), { input } = this;
    setText(this.form.querySelector(".mode"), mode);
    setText(this.form.querySelector(".actual"), actual);
    if (this.#draftTimer || this.#pendingCount || performance.now() < this.#holdUntilMs || input.value === text) return;
    input.value = text;
    if (document.activeElement === input) input.select();
  }
}

const windows = Object.entries(TARGETS).map(([name, target]) => new TargetWindow(name, target));
const isEngaged = (axis) => status.engaged_axes.includes(axis);

function holdSpeed(field, value) {
  if (Number.isFinite(value)) sendCommand("set", { [field]: value });
  else showRefusal("NOT SENT: the present speed is unknown; type a speed instead");
}

for (const axis of AXES) select(`#engage-${axis}`).onclick = () => sendCommand(isEngaged(axis) ? "release" : "engage", { axes: [axis] });
select("#engage-all").onclick = () => sendCommand("engage");
select("#speed-kt").onclick = () => holdSpeed("speed_kt", Math.round(status.targets.speed_kt ?? status.state.ias_kt ?? NaN));
select("#speed-mach").onclick = () => holdSpeed("mach", status.targets.mach ?? Number(status.state.mach?.toFixed(2)));
select("#speed-econ").onclick = () => sendCommand("set", { speed_kt: "econ" });
select("#disengage").onclick = () => sendCommand("release");
document.addEventListener("keydown", (event) => {
  if (event.key.toUpperCase() !== "D" || !event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  sendCommand("release");
});

export function renderModeControlPanel(newStatus) {
  status = newStatus;
  for (const targetWindow of windows) targetWindow.render();
  const speedMode = status.targets.speed_mode;
  for (const axis of AXES) select(`#engage-${axis}`).ariaPressed = isEngaged(axis);
  for (const mode of ["kt", "mach", "econ"]) select(`#speed-${mode}`).ariaPressed = speedMode === mode;
  select("#engage-all").ariaPressed = AXES.every(isEngaged);
  const stepLabels = speedMode === "mach" ? ["−.1", "−.01", "+.01", "+.1"] : ["−10", "−1", "+1", "+10"];
  document.querySelectorAll("#speed [data-steps]").forEach((button, index) => {
    setText(button, stepLabels[index]);
    button.ariaLabel = `speed ${stepLabels[index]}`;
  });
}

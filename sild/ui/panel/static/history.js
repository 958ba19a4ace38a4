// The recent values of every numeric signal, in ring buffers of a fixed size.

const CAPACITY = 1500; // five minutes of statuses
const MAX_SIGNALS = 600;
const STATUS_GROUPS = ["state", "targets", "commands", "terms", "gains", "fuel", "fuel_model", "advice", "route", "budget", "link_health", "tick"];
const buffers = new Map();
let sampleCount = 0;
let lastStatus;

function storeValues(name, value) {
  if (value && typeof value === "object") {
    for (const [key, part] of Object.entries(value)) storeValues(`${name}.${key}`, part);
  } else if (typeof value === "number") {
    if (!buffers.has(name) && buffers.size < MAX_SIGNALS) buffers.set(name, new Float64Array(CAPACITY).fill(NaN));
    if (buffers.has(name)) buffers.get(name)[(sampleCount - 1) % CAPACITY] = value;
  }
}

/** Append a sample in which every signal is unknown, which breaks the plotted lines. */
export function appendGap() {
  for (const buffer of buffers.values()) buffer[sampleCount % CAPACITY] = NaN;
  sampleCount++;
}

export function appendSample(status, controllers) {
  const isNewFlight = status.run_dir !== lastStatus?.run_dir || status.sim_time_s < lastStatus.sim_time_s;
  if (status.link !== "live" || (!isNewFlight && status.sim_time_s === lastStatus.sim_time_s)) return;
  if (isNewFlight) {
    buffers.clear();
    sampleCount = 0;
  }
  lastStatus = status;
  appendGap();
  for (const group of STATUS_GROUPS) storeValues(group, status[group]);
  for (const { name, state, telemetry } of controllers) storeValues(name, { ...state, ...telemetry, ...status.controllers[name]?.telemetry });
}

export const listSignals = () => [...buffers.keys()];

/** Return the samples of a signal, oldest first. */
export function getHistory(name) {
  const buffer = buffers.get(name), length = Math.min(sampleCount, CAPACITY);
  return Array.from({ length }, (_, index) => buffer?.[(sampleCount - length + index) % CAPACITY] ?? NaN);
}

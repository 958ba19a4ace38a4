// Hands page.py's figures to Plotly, and links their time axes. Every text is already escaped.
"use strict";
const { figures, marks } = JSON.parse(document.getElementById("data").textContent);
const TICK_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const AXIS = { automargin: true, gridcolor: "#eceef1", zerolinecolor: "#b4b9c2", linecolor: "#b4b9c2", mirror: true, showline: true, tickformat: ",.7~r", hoverformat: ",.6~r", title: { standoff: 6, font: { size: 12 } } };
const TEMPLATE = {
  layout: { font: { family: "system-ui, sans-serif", color: "#222" }, margin: { l: 76, r: 24, t: 46, b: 40 }, xaxis: AXIS, yaxis: AXIS, barmode: "overlay", showlegend: true,
    title: { x: 0, y: 1, yanchor: "top", pad: { t: 6 }, font: { size: 13, weight: "bold" } }, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "transparent" }, hoverlabel: { namelength: -1 } },
  data: { bar: [{ orientation: "h", textposition: "inside", insidetextanchor: "middle", textangle: 0, hoverinfo: "text+name" }] },
};
const formatClock = (timeS) => Math.floor(timeS / 3600) + new Date(Math.round(timeS * 100) * 10).toISOString().slice(13, 22).replace(".00", "");
const formatCompass = (angleDeg) => String(Number((((angleDeg % 360) + 360) % 360).toFixed(2)));
const yieldToBrowser = () => new Promise((resolve) => setTimeout(resolve));

// Plotly takes no formatting function, but it looks each hover label up in the axis's `labelalias`.
function createHoverAliases(format) {
  const isNumber = (label) => /^−?\d+\.\d\d$/.test(String(label));
  return new Proxy({ hasOwnProperty: isNumber }, { get: (aliases, label) => (isNumber(label) ? format(Number(label.replace("−", "-"))) : aliases[label]) });
}

function buildTicks(format, [low, high], maxCount) {
  const step = TICK_STEPS.find((size) => size >= (high - low) / maxCount) ?? Math.ceil((high - low) / maxCount), first = Math.ceil(low / step);
  const tickvals = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return { tickvals, ticktext: tickvals.map(format), hoverformat: ".2f", labelalias: createHoverAliases(format) };
}

function decodeArray(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

function computeExtent(traces, coordinate, [left, right] = [-Infinity, Infinity]) {
  let low = Infinity, high = -Infinity;
  for (const trace of traces.filter(({ visible, yaxis }) => visible !== "legendonly" && !yaxis)) {
    trace[coordinate].forEach((value, index) => {
      if (!Number.isFinite(value) || trace.x[index + 1] < left || trace.x[index - 1] > right) return;
      low = Math.min(low, value);
      high = Math.max(high, value);
    });
  }
  return low > high ? [0, 1] : [low, high];
}

function computeValueRange({ data, minSpan }, timeRange) {
  const [low, high] = computeExtent(data, "y", timeRange), span = Math.max(high - low, minSpan, Math.abs(high) * 1e-5) || 1;
  return [(low + high) / 2 - 0.55 * span, (low + high) / 2 + 0.55 * span];
}

// One trace for each color, because hundreds of layout shapes would be slow.
const buildMarkTraces = () => [...Map.groupBy(marks, (mark) => mark.color)].flatMap(([color, group]) => [
  { x: group.flatMap(({ start_s, end_s }) => [start_s, start_s, end_s, end_s, null]), y: group.flatMap(() => [0, 1, 1, 0, null]),
    mode: "lines", fill: "toself", fillcolor: `${color}26`, line: { color, width: 1 }, hoverinfo: "skip" },
  { x: group.map((mark) => mark.start_s), y: group.map(() => 1), mode: "markers", marker: { color, symbol: "triangle-down", size: 10 },
    text: group.map((mark) => `${mark.name} ${mark.details}`.replace(/(.{50}\S*) /g, "$1<br>")), hoverinfo: "text" },
]).map((trace) => ({ ...trace, name: "", yaxis: "y2", showlegend: false }));

// Of the labels in view, omits those that would overlap an earlier one.
function buildAnnotations(figure, [left, right], [low, high]) {
  const labels = figure.data.filter((trace) => trace.meta?.hasLabels).flatMap(({ x, y, text }) => text.map((label, index) => ({ x: x[index], y: y[index], text: label })));
  if (figure === timeFigures[0]) labels.push(...marks.map((mark) => ({ x: mark.start_s, y: low, text: mark.name })));
  const selected = [], xScale = (figure.element.clientWidth - 100) / (right - left), yScale = (figure.element.clientHeight - 86) / (high - low);
  const getSpanPx = ({ x, text }) => (x > left + 0.9 * (right - left) ? [x * xScale - 7 * text.length, x * xScale] : [x * xScale, x * xScale + 7 * text.length]);
  for (const label of labels.filter(({ x, y }) => x >= left && x <= right && y >= low && y <= high)) {
    const [start, end] = getSpanPx(label);
    if (!selected.some((other) => Math.abs(other.y - label.y) * yScale < 14 && start < getSpanPx(other)[1] && end > getSpanPx(other)[0])) selected.push(label);
  }
  return selected.map((label) => ({ ...label, showarrow: false, xanchor: label.x > left + 0.9 * (right - left) ? "right" : "left", yanchor: "bottom", font: { size: 11 } }));
}

// The value axis of a time plot fits the samples in view.
function buildTimeLayout(figure) {
  const { layout, kinds, element } = figure, valueRange = computeValueRange(figure, timeRange);
  const timeTicks = buildTicks((timeS) => (timeS < 0 ? "" : formatClock(timeS)), timeRange, element.clientWidth / 90);
  return {
    ...layout, template: TEMPLATE, hovermode: "x unified", dragmode: element.layout?.dragmode, annotations: buildAnnotations(figure, timeRange, valueRange),
    xaxis: { ...layout.xaxis, ...timeTicks, range: [...timeRange], spikethickness: 1 },
    yaxis: { ...layout.yaxis, ...(kinds.yaxis === "compass" && buildTicks(formatCompass, valueRange, 6)), range: valueRange, fixedrange: true },
    yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
  };
}

// Neither Plotly.update nor Plotly.react emits a relayout event, so this does not recurse.
async function updateViews(figure) {
  const { xaxis, yaxis } = figure.element.layout;
  if (!timeFigures.includes(figure)) return Plotly.update(figure.element, {}, { annotations: buildAnnotations(figure, xaxis.range, yaxis.range) });
  const range = (timeRange = xaxis.autorange ? fullTimeRange : [...xaxis.range]);
  for (const linked of new Set([figure, ...timeFigures])) {
    if (range !== timeRange) return; // a later zoom has taken over
    if (linked.element.layout) await Plotly.react(linked.element, linked.data, buildTimeLayout(linked)).then(yieldToBrowser);
  }
}

async function drawFigure(figure) {
  const { element, data } = figure, isTimePlot = timeFigures.includes(figure);
  const layout = isTimePlot ? buildTimeLayout(figure) : { ...figure.layout, template: TEMPLATE };
  if (isTimePlot) {
    for (const trace of data) trace.hovertemplate = "%{y}";
    data.push(...buildMarkTraces());
  } else if (figure.minSpan) layout.yaxis.autorangeoptions = { include: computeValueRange(figure) };
  const saveButtons = ["svg", "png"].map((format) => ({ name: `Save as ${format.toUpperCase()}`, icon: format === "png" ? Plotly.Icons.camera : Plotly.Icons.disk,
    click: () => Plotly.downloadImage(element, { format, filename: figure.name, width: null, height: null, scale: format === "png" ? 2 : 1 }) }));
  const modeBarButtons = [["zoom2d", "pan2d", isTimePlot ? "autoScale2d" : "resetScale2d", ...saveButtons]];
  await Plotly.newPlot(element, data, layout, { responsive: true, displaylogo: false, showTips: false, doubleClick: isTimePlot ? "autosize" : "reset", modeBarButtons });
  if (data.some((trace) => trace.meta?.hasLabels)) updateViews(figure);
  for (const event of ["plotly_relayout", "plotly_restyle"]) element.on(event, () => updateViews(figure));
}

document.querySelectorAll("figure").forEach((element, index) => (figures[index].element = element));
for (const trace of figures.flatMap((figure) => figure.data)) Object.assign(trace, { x: decodeArray(trace.x), y: decodeArray(trace.y) });
const timeFigures = figures.filter((figure) => figure.kinds.xaxis === "clock");
const fullTimeRange = computeExtent(timeFigures.flatMap((figure) => figure.data), "x");
let timeRange = fullTimeRange;
// One at a time, so that the conclusion is painted first.
const allDrawn = figures.reduce((previous, figure) => previous.then(yieldToBrowser).then(() => drawFigure(figure)), Promise.resolve());

// The map and the vertical profile.
import { buildAircraftMarker, buildAxis, buildLine, buildWaypointMarkers, drawChart, getColor, getExtent } from "./charts.js";
import { select } from "./dom.js";
import { getHistory } from "./history.js";

const { abs, atan2, ceil, cos, hypot, max, min, sin } = Math;
const EARTH_RADIUS_NM = 3440.07;
const RADIANS_PER_DEG = Math.PI / 180;
const ROUTE_POINT_SPACING_NM = 50;

/** Return the unit vector to a position, in the east, north and up axes at `center`. */
function toLocalVector(center, { lat_deg: latDeg, lon_deg: lonDeg }) {
  const [lat0, lat, lon] = [center.lat_deg, latDeg, lonDeg - center.lon_deg].map((angleDeg) => angleDeg * RADIANS_PER_DEG);
  return [cos(lat) * sin(lon), cos(lat0) * sin(lat) - sin(lat0) * cos(lat) * cos(lon), sin(lat0) * sin(lat) + cos(lat0) * cos(lat) * cos(lon)];
}

/** The azimuthal equidistant projection, in NM, which is valid across the date line and the poles. */
function projectVector([east, north, up]) {
  const scale = (EARTH_RADIUS_NM * atan2(hypot(east, north), up)) / (hypot(east, north) || 1);
  return { x: east * scale, y: north * scale };
}

/** Every point of the chord between two vectors projects onto their great circle. */
const interpolateLegs = (vectors) => vectors.flatMap((end, index) => {
  const start = vectors[index - 1] ?? end, chord = end.map((part, axis) => part - start[axis]);
  const length = max(1, ceil((hypot(...chord) * EARTH_RADIUS_NM) / ROUTE_POINT_SPACING_NM));
  return Array.from({ length }, (_, step) => start.map((part, axis) => part + (chord[axis] * (step + 1)) / length));
});

const buildPath = (points, color, settings) => buildLine(points.map(({ x }) => x), points.map(({ y }) => y), color, settings);

export function drawMap(element, { state, route }, { waypoints = [] }) {
  const center = state.lat_deg === null ? waypoints[0] : state, hidden = { visible: false };
  if (!center) return drawChart(element, [], { xaxis: hidden, yaxis: hidden });
  const vectors = waypoints.map((waypoint) => toLocalVector(center, waypoint)), path = interpolateLegs(vectors).map(projectVector);
  const lonsDeg = getHistory("state.lon_deg");
  const trail = getHistory("state.lat_deg").map((latDeg, index) => projectVector(toLocalVector(center, { lat_deg: latDeg, lon_deg: lonsDeg[index] })));
  const rangeNm = Number(select("#map-range").value) || (path.length ? 0 : 40);
  const corners = rangeNm ? [{ x: -rangeNm, y: -rangeNm }, { x: rangeNm, y: rangeNm }] : [...path, { x: 0, y: 0 }];
  const [[west, east], [south, north]] = ["x", "y"].map((axis) => getExtent(corners.map((corner) => corner[axis])));
  const { clientWidth: widthPx, clientHeight: heightPx } = element;
  const pxPerNm = min((widthPx - 110) / max(east - west, 1), (heightPx - 44) / max(north - south, 1));
  const [xRange, yRange] = [[west + east, widthPx], [south + north, heightPx]].map(([sum, sizePx]) => [(sum - sizePx / pxPerNm) / 2, (sum + sizePx / pxPerNm) / 2]);
  const markers = waypoints.map(({ name }, index) => ({ name, isActive: index === route?.leg, ...projectVector(vectors[index]) }))
    .filter(({ x, y }) => x > xRange[0] && x < xRange[1] && y > yRange[0] && y < yRange[1]);
  const ringNm = [2560, 1280, 640, 320, 160, 80, 40, 20, 10, 5, 2].find((radiusNm) => radiusNm * pxPerNm < heightPx / 2) ?? 1;
  const traces = [buildPath(path, "route"), buildPath(trail, "series"), buildWaypointMarkers(markers, pxPerNm, pxPerNm)];
  if (center === state) traces.push(buildAircraftMarker(0, 0, state.heading_deg ?? 0));
  return drawChart(element, traces, {
    xaxis: { ...hidden, range: xRange }, yaxis: { ...hidden, range: yRange }, margin: { l: 0, r: 0, t: 0, b: 0 },
    shapes: [{ type: "circle", x0: -ringNm, x1: ringNm, y0: -ringNm, y1: ringNm, layer: "below", line: { color: getColor("border"), width: 1, dash: "dot" } }],
    annotations: [{ text: `north up · ring ${ringNm} NM`, xref: "paper", yref: "paper", x: 0, y: 0, showarrow: false }],
  });
}

function interpolateAltitude(points, distanceNm) {
  const index = points.findIndex(({ x }) => x >= distanceNm), end = points.at(index), start = index > 0 ? points[index - 1] : end;
  return end && start.y + ((end.y - start.y) * (distanceNm - start.x)) / (end.x - start.x || Infinity);
}

/** With no route, the distance is that flown, and the magenta line is the altitude target. */
export function drawProfile(element, { state, route, fuel, targets }, { waypoints = [], points = [] }) {
  const distanceNm = (route ? route.distance_nm : fuel.distance_nm) ?? 0, altitudesFt = getHistory("state.altitude_ft");
  const flown = getHistory(route ? "route.distance_nm" : "fuel.distance_nm").map((x, index) => ({ x, y: altitudesFt[index] }));
  const planned = points.map(({ distance_nm: x, altitude_ft: y }) => ({ x, y }));
  const target = route?.phase ? [] : [0, 20].map((aheadNm) => ({ x: distanceNm + aheadNm, y: targets.pressure_altitude_ft }));
  const markers = waypoints.map(({ name, distance_nm: x, altitude_ft: altitudeFt }, index) => ({ name, x, y: interpolateAltitude(planned, x) ?? altitudeFt ?? state.altitude_ft, isActive: index === route?.leg }));
  const allPoints = [...planned, ...flown, ...target, ...markers, { x: distanceNm, y: state.altitude_ft }];
  const [[startNm, endNm], [lowFt, highFt]] = ["x", "y"].map((axis) => getExtent(allPoints.map((point) => point[axis])));
  const paddingFt = max(0.15 * (highFt - lowFt), 500), paddingNm = 0.05 * abs(endNm - startNm) || 1;
  const [xRange, yRange] = [[startNm - paddingNm, endNm + 2 * paddingNm], [lowFt - paddingFt / 2, highFt + paddingFt]];
  const constraints = [["min_altitude_ft", "triangle-up"], ["max_altitude_ft", "triangle-down"]].map(([field, symbol]) => (
    { x: waypoints.map((waypoint) => waypoint.distance_nm), y: waypoints.map((waypoint) => waypoint[field] ?? null), mode: "markers", marker: { symbol, size: 10, color: getColor("caution") } }));
  const traces = [
    buildPath(planned, "route"), buildPath(target, "route", { dash: "dash" }), buildPath(flown, "series"), ...constraints,
    buildWaypointMarkers(markers, (element.clientWidth - 70) / (xRange[1] - xRange[0]), element.clientHeight / (yRange[1] - yRange[0])),
    buildAircraftMarker(distanceNm, state.altitude_ft, 90),
  ];
  return drawChart(element, traces, { xaxis: buildAxis({ range: xRange, ticksuffix: " NM", nticks: 5 }), yaxis: buildAxis({ range: yRange }), margin: { l: 56, r: 32, t: 6, b: 24 } });
}

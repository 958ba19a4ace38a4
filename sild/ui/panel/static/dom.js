// Formatting, and changes to the document. Text only ever goes in through textContent.

export const select = (selector) => document.querySelector(selector);

const escapeUnprintable = (text) => String(text).replace(/\p{C}/gu, "\ufffd");

export function setText(element, text) {
  const escaped = escapeUnprintable(text);
  if (element.textContent !== escaped) element.textContent = escaped;
}

export function createElement(tag, text = "", properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), { textContent: escapeUnprintable(text) }, properties);
  element.append(...children);
  return element;
}

const renderedContents = new WeakMap();

/** Rebuild the children only if `content` has changed, which preserves the focus and the selection. */
export function renderIfChanged(element, content, buildChildren) {
  const key = JSON.stringify(content);
  if (renderedContents.get(element) === key) return;
  renderedContents.set(element, key);
  element.replaceChildren(...buildChildren(content));
}

/** Each row is [label, text, className]. A row with no text is omitted. */
export function renderReadouts(list, rows) {
  const buildRow = ([label, text, className = ""]) => createElement("div", "", {}, createElement("dt", label), createElement("dd", text, { className }));
  renderIfChanged(list, rows.filter(([, text]) => text), (shownRows) => shownRows.map(buildRow));
}

const numberFormats = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" }));

/** An unknown value gives an empty string. */
export const formatNumber = (value, unit = "", decimals = 0) => (Number.isFinite(value) ? numberFormats[decimals].format(value) + unit : "");

export const formatSigned = (value, unit, decimals) => formatNumber(value, unit, decimals).replace(/^(?=[0.]*[1-9])/, "+");

export const formatCompact = (value) => JSON.stringify(value, (_, part) => (typeof part === "number" ? Number(part.toPrecision(5)) : part));

export const formatHeading = (headingDeg) => (Number.isFinite(headingDeg) ? String(Math.round(headingDeg) % 360 || 360).padStart(3, "0") : "");

export function formatDuration(timeS) {
  if (!Number.isFinite(timeS) || timeS < 0) return "";
  return Math.floor(timeS / 3600) + new Date((timeS % 3600) * 1000).toISOString().slice(13, 19);
}

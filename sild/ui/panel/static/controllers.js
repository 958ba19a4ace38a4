// The controllers in use with their parameters, and the choice of another.
import { sendCommand, showRefusal } from "./connection.js";
import { createElement, formatCompact, renderIfChanged, select, setText } from "./dom.js";

const GROUP_LABELS = { speed: "Speed laws", heading: "Heading laws", controllers: "Controllers" };
const list = select("#controller-list");

select("#use").onsubmit = (event) => {
  event.preventDefault();
  const { value } = select("#use select");
  if (value) sendCommand("use", JSON.parse(value));
};

function parseValue(text) {
  try {
    const value = text.trim().startsWith("[") ? JSON.parse(text) : Number(text.trim() || NaN);
    return [value].flat(2).every(Number.isFinite) ? value : null;
  } catch {
    return null;
  }
}

function buildParameterForm(selector, name, { low, high, meaning = "" }) {
  const input = createElement("input", "", { name, autocomplete: "off", maxLength: 6000, enterKeyHint: "send" });
  const range = low === undefined ? "" : `${formatCompact(low)} to ${formatCompact(high)}`;
  const label = createElement("label", "", {}, createElement("span", name), input);
  const form = createElement("form", "", {}, label, createElement("button", "Set"), createElement("small", [meaning, range].filter(Boolean).join(", ")));
  input.oninput = () => form.classList.add("draft");
  input.addEventListener("keydown", ({ key }) => key === "Escape" && form.classList.remove("draft"));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const value = parseValue(input.value);
    if (value === null) return showRefusal(`NOT SENT: ${name} "${input.value.slice(0, 40)}" is not a number or a list of numbers`);
    if (form.classList.contains("draft")) await sendCommand("gains", { ...selector, values: { [name]: value } });
    form.classList.remove("draft");
  };
  return form;
}

function buildController({ name, outputs, selector, parameters }, isOpen) {
  const summary = createElement("summary", "", {}, createElement("strong", name), createElement("span", outputs.join(", ")), createElement("em"));
  const forms = parameters.map(([parameter, declaration]) => buildParameterForm(selector, parameter, declaration));
  const element = createElement("details", "", { open: isOpen }, summary, ...(forms.length ? forms : [createElement("small", "No parameters")]));
  element.dataset.name = name;
  return element;
}

/** Return what the form of a controller depends on. A law is addressed by its axis. */
function describeController({ name, outputs, parameters }, laws) {
  const axis = ["speed", "heading"].find((lawAxis) => laws.active[lawAxis] === name && String(laws[lawAxis][name]?.outputs) === String(outputs));
  const declarations = laws[axis ?? "controllers"][name]?.parameters ?? {};
  return { name, outputs, selector: axis ? { axis } : { controller: name }, parameters: Object.keys(parameters).map((parameter) => [parameter, declarations[parameter] ?? {}]) };
}

function buildOptionGroup([group, names]) {
  const options = names.map((name) => createElement("option", name, { value: JSON.stringify(group === "controllers" ? { controller: name } : { axis: group, law: name }) }));
  return createElement("optgroup", "", { label: GROUP_LABELS[group] }, ...options);
}

export function renderControllers(controllers, laws) {
  const groups = Object.keys(GROUP_LABELS).map((group) => [group, Object.keys(laws[group])]);
  renderIfChanged(select("#use select"), groups, () => [createElement("option", "Choose a law or controller", { value: "" }), ...groups.map(buildOptionGroup)]);
  const openNames = [...list.querySelectorAll("[open]")].map((element) => element.dataset.name);
  const descriptions = controllers.map((controller) => describeController(controller, laws));
  renderIfChanged(list, descriptions, () => descriptions.map((description) => buildController(description, openNames.includes(description.name))));
  controllers.forEach(({ mode, parameters }, index) => {
    setText(list.children[index].querySelector("em"), mode);
    list.children[index].className = mode;
    for (const input of list.children[index].querySelectorAll("form:not(.draft) input")) {
      const text = formatCompact(parameters[input.name]);
      if (input.value === text) continue;
      input.value = text;
      if (document.activeElement === input) input.select();
    }
  });
}

// Building the page. Text always becomes text nodes, so nothing from a user is read as markup.

export function el(description, ...content) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = content[0]?.constructor === Object ? content.shift() : {};
  fill(element, ...content);
  return Object.assign(element, properties);
}

// Replaces an element's children. Lists are flattened, and null and false are left out.
export function fill(element, ...content) {
  element.replaceChildren();
  for (const child of content.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
}

export const title = (text) => el("h1", { tabIndex: -1 }, text);
export const card = (heading, ...content) => el("section.card", el("h2", heading), content);
export const problemBox = () => el("p.problem", { role: "alert" });
export const warnings = (texts) => (texts ?? []).map((text) => el("p.warning", text));

export function table(headings, rows) {
  const head = el("tr", headings.map((text) => el("th", { scope: "col" }, text)));
  const body = rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))));
  return el("div.scroll", el("table", el("thead", head), el("tbody", body)));
}

// Each entry is [name, value].
export function bars(entries, spell) {
  const largest = Math.max(...entries.map(([, value]) => Math.abs(value)));
  const lines = entries.map(([name, value]) => {
    const bar = el(value < 0 ? "i.against" : "i");
    bar.style.width = `${(100 * Math.abs(value)) / (largest || 1)}%`;
    return [el("span", name), el("span", bar), el("b", spell(value))];
  });
  return el("div.bars", lines);
}

// Each option is [value, text].
export function select(options, properties = {}) {
  return el("select", properties, options.map(([value, text]) => el("option", { value }, text)));
}

// Runs an action while `control` shows that it is busy, and puts any failure in `problem`.
export async function attempt(control, problem, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    problem.textContent = error.message;
  } finally {
    control.ariaBusy = "false";
  }
}

export function button(text, problem, action, style = "") {
  const element = el(`button${style}`, { type: "button" }, text);
  element.onclick = () => attempt(element, problem, action);
  return element;
}

export function form(submitText, action, ...content) {
  const [submit, problem] = [el("button.primary", submitText), problemBox()];
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, problem, action);
  };
  return el("form.stack", { onsubmit }, content, submit, problem);
}

export const count = (value) => value.toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const figure = (value) =>
  typeof value === "number" ? String(Number(value.toPrecision(4))) : String(value ?? "–");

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
export const note = (...content) => el("p.quiet.small", content);
export const badge = (text, style = "") => el(`span.badge${style}`, text);
export const link = (href, text) => el("a", { href }, text);
export const fold = (summary, ...content) =>
  el("details", el("summary", summary), el("div.stack", content));

// On a narrow screen the rows of a `table.records` become blocks, which show these labels.
export function table(headings, rows, style = "") {
  const head = headings.map((text) => el("th", { scope: "col" }, text));
  const toCell = (content, at) => {
    const cell = el("td", content);
    cell.dataset.label = headings[at];
    return cell;
  };
  const body = rows.map((cells) => el("tr", cells.map(toCell)));
  return el("div.scroll", el(`table${style}`, el("thead", el("tr", head)), el("tbody", body)));
}

// Each entry is [name, value]. A bar of the full length stands for `largest`.
export function bars(entries, spell, largest = Math.max(...entries.map(([, v]) => Math.abs(v)))) {
  const lines = entries.map(([name, value]) => {
    const bar = el(value < 0 ? "i.against" : "i");
    bar.style.width = `${(100 * Math.abs(value)) / (largest || 1)}%`;
    return [el("span", name), el("span", bar), el("b", spell(value))];
  });
  return el("div.bars", lines);
}

// Each option is [value, text].
export function select(options, properties = {}) {
  return el(
    "select",
    properties,
    options.map(([value, text]) => el("option", { value }, text)),
  );
}

// The controls that say how a file is read.

import { el, fill, fold } from "./dom.js";
import { asOptions, automatic, entry, keepingFocus, menu, pick } from "./fields.js";

export const READING_FIELDS = ["sheet", "header", "delimiter", "encoding", "decimal", "missing"];

const HEADERS = [
  [true, "names"],
  [false, "data"],
];
const DELIMITERS = [
  [",", "comma"],
  [";", "semicolon"],
  ["tab", "tab"],
  ["|", "bar"],
  ["space", "spaces"],
];
const DECIMALS = [
  [".", "1.5"],
  [",", "1,5"],
];
const ENCODINGS = Object.entries({
  "utf-8": "UTF-8",
  "utf-16": "UTF-16",
  "utf-16-le": "UTF-16, without a mark",
  cp1252: "Western (1252)",
  mac_roman: "Western (Mac)",
  cp850: "Western (DOS)",
  cp1250: "Central European (1250)",
  cp1251: "Cyrillic (1251)",
  "koi8-r": "Cyrillic (KOI8-R)",
  cp866: "Cyrillic (DOS)",
  cp1253: "Greek (1253)",
  cp1254: "Turkish (1254)",
  cp1255: "Hebrew (1255)",
  cp1256: "Arabic (1256)",
  cp1257: "Baltic (1257)",
  cp1258: "Vietnamese (1258)",
  cp874: "Thai (874)",
  gb18030: "Chinese (GBK)",
  big5: "Chinese (Big5)",
  cp932: "Japanese (Shift-JIS)",
  "euc-jp": "Japanese (EUC)",
  cp949: "Korean (949)",
});
// A comma may be part of a mark, as in -999,9.
const MARKS = {
  parse: (text) => text.split(/\s*;\s*|,\s+/),
  spell: (marks) => marks.join("; "),
  placeholder: "such as -999; n/a",
};

// `describe(found)` shows what the server found, and leaves out what its format has no use for.
export function readingControls(choices, onchange) {
  const fields = el("div.fields", { onchange });
  const element = fold("How the file is read", fields);
  const chosen = () => pick(choices, READING_FIELDS);
  // It is made once, so that a preview's arrival does not undo what is being typed.
  const missing = entry(choices, "missing", MARKS);
  const others = el("div.contents");
  fill(fields, others, missing);
  function describe(found = {}) {
    keepingFocus(others, () => fill(others, menus(choices, found)));
    element.open ||= Object.keys(chosen()).length > 0 || found.sheets?.length > 1;
  }
  describe();
  return { element, describe, chosen };
}

function menus(choices, found) {
  const applies = (name, formats) =>
    !found.format || formats.includes(found.format) || choices[name] !== undefined;
  function control(name, options) {
    const text = options.find(([value]) => value === found[name])?.[1] ?? found[name];
    return menu(choices, name, [automatic(choices[name] === undefined && text), ...options]);
  }
  const sheet = found.sheets?.length
    ? control("sheet", asOptions(found.sheets))
    : entry(choices, "sheet", { placeholder: "of a workbook" });
  return [
    applies("sheet", ["workbook"]) && sheet,
    applies("header", ["workbook", "delimited"]) && control("header", HEADERS),
    applies("delimiter", ["delimited"]) && control("delimiter", DELIMITERS),
    applies("encoding", ["delimited", "json", "arff"]) && control("encoding", ENCODINGS),
    control("decimal", DECIMALS),
  ];
}

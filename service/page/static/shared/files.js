// Taking a file from the user, and handing one back.

import { el } from "./dom.js";

// The input lies over the whole element, so the browser itself takes a drop.
export function filePicker(style, content, take) {
  const input = el("input", { type: "file", name: "file" });
  const picker = el(`label.picker${style}`, content, input);
  input.onchange = () => {
    const [file] = input.files;
    input.value = ""; // or choosing the same file again, after mending it, would do nothing
    if (file) take(file);
  };
  for (const moment of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(moment, () => picker.classList.toggle("over", moment === "dragenter"));
  }
  return picker;
}

// An address for a blob, which lasts as long as the view.
export function blobAddress(blob, signal) {
  const address = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

// Starts the download, and returns a link that repeats it.
export function download(blob, name, signal) {
  const link = el("a", { href: blobAddress(blob, signal), download: name }, name);
  link.click();
  return link;
}

export const stemOf = (fileName) => fileName.replace(/(\.[a-z\d]{1,8})+$/i, "");

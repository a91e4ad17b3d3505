// Numbers and times as people read them.

const NOTHING = "–";

export const count = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const fixed = (value) => value.toFixed(3);
export const signed = (spell) => (value) =>
  (value > 0 && /[1-9]/.test(spell(value)) ? "+" : "") + spell(value);

// At least so many significant digits, and every whole one.
export function figure(value, digits = 4) {
  if (typeof value !== "number") return String(value ?? NOTHING);
  const size = Math.abs(value);
  if (size > 0 && (size < 1e-7 || size >= 1e15)) return value.toExponential(digits - 1);
  return value.toLocaleString("en", {
    maximumSignificantDigits: digits,
    maximumFractionDigits: 0,
    roundingPriority: "morePrecision",
    useGrouping: "min2", // which leaves a year as it is
  });
}

// Down to the place of the third digit of the model's usual error.
export function quantity(value, error) {
  if (!(error > 1e-12) || Math.abs(value) >= 1e15) return figure(value, 7);
  const places = Math.max(0, 2 - Math.floor(Math.log10(error)));
  return value.toLocaleString("en", { maximumFractionDigits: places, signDisplay: "negative" });
}

export const moment = (text) =>
  new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 90) return `${figure(seconds, 2)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${figure(seconds / 3600, 2)} h`;
}

export const fileSize = (bytes) =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${figure(bytes / 1e6, 2)} MB`;

// The boundary as the solver left it after each recorded step. A small fit takes a millisecond,
// so its steps are played at a pace that can be seen.

import { el } from "../shared/dom.js";
import { count, figure } from "../shared/format.js";
import { COLOURS, draw, HEIGHT, WIDTH } from "./field.js";

const MILLISECONDS_A_FRAME = 160;

// Null if there are too many classes to follow.
export function boundaryPlayer(plane, signal) {
  if (plane.classes?.length > COLOURS.length) return null;
  const [across, up] = plane.features;
  const ariaLabel = `The decision boundary, with ${across} across and ${up} up`;
  const canvas = el("canvas", { width: WIDTH, height: HEIGHT, role: "img", ariaLabel });
  const slider = el("input", { type: "range", min: 0, max: 0, value: 0, ariaLabel: "Solver step" });
  const caption = el("p.quiet");
  const steps = [];
  let shown = -1;
  let isPlaying = true;

  function show(index) {
    shown = index;
    slider.value = index;
    const latest = new Map(steps.slice(0, index + 1).map((step) => [step.function, step]));
    draw(canvas.getContext("2d"), plane, [...latest.values()]);
    const gap = Math.max(...[...latest.values()].map((step) => step.gap));
    caption.textContent = `SMO step ${count(steps[index].steps)}, KKT gap ${figure(gap)}`;
  }

  const skips = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const timer = setInterval(() => {
    if (canvas.isConnected && isPlaying && shown < steps.length - 1) {
      show(Math.min(steps.length - 1, skips ? Infinity : shown + Math.ceil(steps.length / 40)));
    }
  }, MILLISECONDS_A_FRAME);
  signal.addEventListener("abort", () => clearInterval(timer));
  slider.oninput = () => {
    isPlaying = false;
    show(slider.valueAsNumber);
  };
  const replay = el("button", "Replay");
  replay.onclick = () => {
    shown = -1;
    isPlaying = true;
  };

  const key = (plane.classes ?? []).map((name, index) => {
    const dot = el("span.dot");
    dot.style.background = COLOURS[index];
    return el("span", dot, String(name));
  });
  const element = el(
    "div.stack",
    el("div.heading", caption, el("div.actions", key, el("span.quiet", `${across} → ${up} ↑`))),
    canvas,
    el("div.actions", replay, slider),
  );
  function add(step) {
    // Functions that were solved one after another are shown side by side.
    const later = steps.findIndex((other, index) => index > shown && other.steps > step.steps);
    steps.splice(later < 0 ? steps.length : later, 0, step);
    slider.max = steps.length - 1;
  }
  return { element, add };
}

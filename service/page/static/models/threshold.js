// Moving the threshold, to see what it does to precision and recall.

import { bars, card, el, fill, note } from "../shared/dom.js";
import { figure, percent } from "../shared/format.js";
import { can } from "../shared/key.js";
import { trainAgain } from "../train/again.js";

export function thresholdCard(model) {
  const curve = model.metrics?.precision_recall;
  if (!curve?.threshold?.length) return null;
  const isProbability = model.metrics.threshold_unit === "probability";
  const spell = (value) => (isProbability ? `${figure(100 * value, 3)}%` : figure(value, 3));
  const sought = model.classes ? `“${model.positive}”` : "unusual";
  const own = model.threshold ?? (isProbability ? 0.5 : 0);
  const start = Math.max(
    0,
    curve.threshold.findLastIndex((threshold) => threshold >= own),
  );
  // The thresholds fall along the curve, and the slider's rise to the right.
  const last = curve.threshold.length - 1;
  const slider = el("input", {
    type: "range",
    min: 0,
    max: last,
    value: last - start,
    ariaLabel: "Threshold",
  });
  const at = () => last - slider.valueAsNumber;
  const effect = el("div.stack");
  const apply = el("button", "Train again with this threshold");
  apply.onclick = () => trainAgain(model, { changes: { threshold: curve.threshold[at()] } });

  slider.oninput = () => {
    const threshold = spell(curve.threshold[at()]);
    const shares = [
      [`Recall: of all ${sought} rows, found`, curve.recall[at()]],
      ["Precision: of those flagged, right", curve.precision[at()]],
      curve.flagged && ["Of all rows, flagged", curve.flagged[at()]],
    ];
    slider.ariaValueText = threshold;
    const rule = `Flag a row as ${sought} from a ${isProbability ? "probability" : "score"} of `;
    fill(effect, el("p", rule, el("strong", threshold)), bars(shares.filter(Boolean), percent, 1));
    apply.hidden = at() === start;
  };
  slider.oninput();
  const isKnown = model.threshold != null || (model.classes && !model.settings.class_weight);
  const inUse = isKnown && ` The model uses ${spell(own)}.`;
  const mayApply = can("train") && model.classes && isProbability;
  return card(
    "Threshold",
    slider,
    effect,
    note("Measured on held-out rows.", inUse),
    mayApply && apply,
  );
}

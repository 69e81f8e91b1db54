// The scale of each objective, from a stage micrometer under the camera.

import { pickFile, post, query } from "../../lib/api.js";
import { ask } from "../../lib/dialog.js";
import { card, facts, h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { bench, operatorField, state } from "../../lib/state.js";
import { livePicture } from "../../parts/live.js";
import { numeric, record } from "./profiles.js";

const objectiveField = { name: "objective", label: "Objective", placeholder: "10x", needed: true };

export function scalePage({ signal, redraw }) {
  const live = livePicture(signal),
    { objectives } = state.lab,
    { camera } = state.status;

  function offer({ um_per_px, error_pct, ticks }, division_um) {
    const basis = `${ticks} ticks, ${division_um} µm apart, ±${number(error_pct, 2)}%`;
    const rounded = Number(um_per_px.toPrecision(5));
    ask(
      `${rounded} µm per pixel`,
      [objectiveField, operatorField],
      "Save",
      (values) => record("scale", { ...values, um_per_px: rounded, basis }),
      { values: { operator: bench.read().operator }, note: `From ${basis}.` },
    );
  }

  const measure = (file) =>
    ask(
      "Stage micrometer",
      [numeric("division_um", "Between neighbouring ticks, µm", true)],
      "Measure",
      async ({ division_um }) =>
        offer(
          await (file
            ? post(`setup/micrometer-file${query({ division_um })}`, file)
            : post("setup/micrometer", { division_um })),
          division_um,
        ),
      { values: { division_um: 10 } },
    );

  async function fromFile() {
    const file = await pickFile("image/*");
    if (file) measure(file);
  }

  const typeIn = () =>
    ask(
      "A known scale",
      [objectiveField, numeric("um_per_px", "µm per pixel", true), operatorField],
      "Save",
      (values) => record("scale", { ...values, basis: "typed in" }),
      { values: { operator: bench.read().operator } },
    );

  const remove = () =>
    ask(
      "Remove an objective",
      [{ ...objectiveField, options: [["", "Choose"], ...Object.keys(objectives)] }, operatorField],
      "Remove",
      (values) => record("remove-scale", values),
      { values: { operator: bench.read().operator }, note: "Stored fields keep the scale that they had." },
    );

  const known = Object.entries(objectives).map(([name, scale]) => [name, `${scale} µm/px`]);
  return {
    element: h(
      ".split.scale",
      live.element,
      h(
        ".stack",
        card(
          "Objectives",
          known.length ? facts(known) : h("p.small.dim", "None has been measured with this camera and mode."),
        ),
        camera && card("Camera", h("p.small", camera.identity), h("p.small.dim", camera.mode)),
        h("p.small.dim", "Put a stage micrometer under the objective, focus on its ticks, and measure."),
      ),
    ),
    actions: () => [
      { key: "M", label: "Measure", primary: true, run: () => measure() },
      live.zoomAction(redraw),
      { key: "O", label: "From a picture", apart: true, run: fromFile },
      { key: "T", label: "Type it in", run: typeIn },
      { key: "Delete", label: "Remove", disabled: !known.length, run: remove },
    ],
  };
}

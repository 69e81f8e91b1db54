// Counting chambers, and their factors fitted to the laboratory's reference counts.

import { post, Refusal } from "../../lib/api.js";
import { ask, dialog } from "../../lib/dialog.js";
import { facts, h } from "../../lib/dom.js";
import { number, parseNumber } from "../../lib/format.js";
import { bench, chamberField, operatorField, state } from "../../lib/state.js";
import { numeric, profilePage, record } from "./profiles.js";

function readPairs(text) {
  return text
    .trim()
    .replace(/\s*=\s*/g, "=")
    .split(/[\s;]+|,\s+/)
    .map((pair) => {
      const [, sample, reference = ""] = /^#?(\d+)(?:=(.+))?$/.exec(pair) ?? [];
      if (!sample) throw new Refusal(`“${pair}” is not a sample's number, or a pair such as 12=310`, "pairs");
      return [Number(sample), parseNumber(reference)];
    });
}

async function fit({ chamber, pairs, operator }) {
  const asked = { chamber, pairs: readPairs(pairs), operator };
  const { chamber: fitted, interval_95, spread_pct, ratios } = await post("setup/fit", asked);
  dialog(
    `Factor for ${fitted.name}`,
    [
      h(
        "p.big",
        number(fitted.correction_factor, 3),
        h("small", ` 95%: ${interval_95.map((end) => number(end, 3)).join(" to ")}`),
      ),
      facts([
        ["Spread between samples", `${number(spread_pct, 1)}%`],
        ...Object.entries(ratios).map(([sample, ratio]) => [`Sample ${sample}`, number(ratio, 3)]),
      ]),
    ],
    [{ key: "Y", label: "Use it", primary: true, run: () => record("fit", { ...asked, save: true }) }],
  );
}

export function chambersPage() {
  const fields = [
    chamberField(),
    operatorField,
    {
      name: "pairs",
      label: "Sample = reference count in million/mL",
      placeholder: "12=310 13=285 14=402",
      needed: true,
      width: "whole",
    },
  ];
  const note =
    "Name samples that were counted in this chamber. A number alone takes the count that was entered with that sample.";
  return profilePage({
    kind: "chamber",
    profiles: () => state.lab.chambers,
    columns: [
      ["Depth, µm", ({ depth_um }) => depth_um, "number"],
      ["Factor", ({ correction_factor }) => number(correction_factor, 3), "number"],
    ],
    sections: () => [
      [
        null,
        [numeric("depth_um", "Depth, µm", true), numeric("correction_factor", "Correction factor", true)],
        "three",
      ],
    ],
    more: () => [
      {
        key: "F",
        label: "Fit to reference counts",
        run: () => ask("Fit a chamber's factor", fields, "Fit", fit, { values: bench.read(), note }),
      },
    ],
  });
}

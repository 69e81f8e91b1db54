// How each kind of sample is measured, judged and made into doses.

import { Refusal } from "../../lib/api.js";
import { words } from "../../lib/format.js";
import { state } from "../../lib/state.js";
import { numeric, profilePage } from "./profiles.js";

const SPARE_LIMITS = 2;
const HOLDS = ["same_field", "too_dense", "fields_disagree", "cooling", "drifting", "agglutination", "counts_disagree"];

const ticked = (boxes) => Object.keys(boxes).filter((name) => boxes[name]);
const ticks = (names) => Object.fromEntries(names.map((name) => [name, true]));
const box = (name, label) => ({ name, label, kind: "checkbox" });

function sections({ limits, scrotal_minima, hold_on, kind }) {
  const { species, chambers, quantities, forms } = state.lab,
    names = (profiles) => profiles.map(({ name }) => name);
  const values = [
    ["", "–"],
    ...Object.values(quantities).map(({ name, label, unit }) => [name, unit ? `${label}, ${unit}` : label]),
  ];
  const limit = (_, at) => [
    { name: `limits.${at}.value`, label: "Value", options: values, width: "double" },
    numeric(`limits.${at}.minimum`, "At least"),
    numeric(`limits.${at}.maximum`, "At most"),
    numeric(`limits.${at}.hold_margin`, "Hold within"),
    box(`limits.${at}.if_measured`, "Only if measured"),
  ];
  const scrotum = (_, at) => [
    numeric(`scrotal_minima.${at}.up_to_months`, "Up to months (empty: any older)"),
    numeric(`scrotal_minima.${at}.cm`, "At least, cm", true),
  ];
  return [
    [
      null,
      [
        { name: "species", label: "Species", options: names(species) },
        { name: "chamber", label: "Chamber", options: [["", "None"], ...names(chambers)] },
        { name: "dilution", label: "Dilution, semen + diluent", placeholder: "as in 1+9" },
      ],
      "three",
    ],
    ["Limits", Array.from({ length: Object.keys(limits).length + SPARE_LIMITS }, limit).flat(), "six"],
    kind === "soundness" && [
      "Scrotal circumference",
      [...scrotal_minima.flatMap(scrotum), numeric("immature_months", "Deferred when younger than, months")],
    ],
    [
      "Dose: leave it empty for none",
      [
        numeric("dose.cells_millions", "Million cells"),
        numeric("dose.volume_ml", "Volume, mL"),
        {
          name: "dose.counts",
          label: "Cells that count",
          options: [["", "–"], "all", "motile", "progressive"],
        },
        numeric("dose.freeze_survival_pct", "Survive freezing, %"),
        numeric("dose.min_extender_ratio", "Least parts of extender to 1"),
        box("dose.normal_only", "Normal forms only"),
        box("dose.sound_tails_only", "Sound tails only"),
      ],
      "three",
    ],
    [
      "Capture",
      [
        numeric("field_s", "Seconds a field", true),
        numeric("enough_cells", "Enough cells", true),
        numeric("min_cells", "Fewest cells for a verdict", true),
        numeric("min_tally_cells", "Fewest in a tally", true),
        numeric("plausible_m_per_ml.minimum", "Usual million/mL, from"),
        numeric("plausible_m_per_ml.maximum", "To"),
      ],
      "three",
    ],
    [
      "Hold a sample on these warnings",
      [...new Set([...HOLDS, ...hold_on])].map((code) => box(`hold_on.${code}`, words(code))),
      "three",
    ],
    [
      "Count as normal",
      forms.slice(1).map(({ name, label }) => box(`counted_normal.${name}`, label)),
      "three",
    ],
  ].filter(Boolean);
}

const opened = (protocol) => ({
  ...protocol,
  limits: Object.entries(protocol.limits).map(([value, limit]) => ({ value, ...limit })),
  hold_on: ticks(protocol.hold_on),
  counted_normal: ticks(protocol.counted_normal),
});

function closed({ limits: rows, dose, hold_on, counted_normal, scrotal_minima = {}, ...rest }) {
  const limits = {};
  for (const [at, { value, ...limit }] of Object.entries(rows ?? {})) {
    if (!value && Object.values(limit).every((given) => given === false)) continue;
    if (!value || value in limits)
      throw new Refusal(
        value ? "it has a limit already" : "choose one, or empty the row",
        `limits.${at}.value`,
      );
    limits[value] = limit;
  }
  return {
    ...rest,
    limits,
    dose: Object.values(dose).some(Boolean) ? dose : null,
    hold_on: ticked(hold_on),
    counted_normal: ticked(counted_normal),
    scrotal_minima: Object.values(scrotal_minima),
  };
}

/** The analyzer names a limit by its value, and the editor by its row. */
const placeOf = (field, values) =>
  field.replace(/limits\.(\w+)\.(?=\w)/, (whole, value) => {
    const row = Object.keys(values).find((name) => /^limits\.\d+\.value$/.test(name) && values[name] === value);
    return row?.replace(/value$/, "") ?? whole;
  });

export function protocolsPage() {
  const bounds = ([name, { minimum, maximum }]) =>
    [state.lab.quantities[name].label, minimum != null && `≥ ${minimum}`, maximum != null && `≤ ${maximum}`]
      .filter(Boolean)
      .join(" ");
  return profilePage({
    kind: "protocol",
    profiles: () => state.lab.protocols,
    columns: [
      ["Limits", ({ limits }) => Object.entries(limits).map(bounds).join(", ")],
      [
        "Dose",
        ({ dose }) => dose && `${dose.cells_millions} million (${dose.counts}) in ${dose.volume_ml} mL`,
      ],
    ],
    sections,
    opened,
    closed,
    placeOf,
  });
}

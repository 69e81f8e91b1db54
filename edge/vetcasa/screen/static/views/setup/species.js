// The cut-offs that grade a cell.

import { Refusal } from "../../lib/api.js";
import { state } from "../../lib/state.js";
import { numeric, profilePage } from "./profiles.js";

export const GATES = {
  motile: "Motile",
  motile_in_place: "Motile in place",
  medium: "Medium",
  rapid: "Rapid",
  progressive: "Progressive",
};
const MINIMA = ["vcl_um_s", "vap_um_s", "vsl_um_s", "str_pct", "lin_pct"];
const KINEMATICS = [...MINIMA, "wob_pct", "alh_um", "bcf_hz", "mad_deg"];
const SPARE_BOUNDS = 3;

/** The editor has a row for each value that a named gate bounds. */
const boundRows = ({ gates }) =>
  Object.entries(gates).flatMap(([gate, values]) =>
    KINEMATICS.filter((value) => values[value]).map((value) => ({ gate, value, ...values[value] })),
  );

function closed({ gates: rows = {}, ...rest }) {
  const gates = Object.create(null);
  for (const [at, { gate, value, ...bounds }] of Object.entries(rows)) {
    if (!gate) throw new Refusal("name it, or empty the row", `gates.${at}.gate`);
    const values = (gates[gate.trim().toLowerCase().replaceAll(" ", "_")] ??= {});
    if (!value || value in values)
      throw new Refusal(value ? "the gate has it already" : "choose one, or empty the row", `gates.${at}.value`);
    values[value] = bounds;
  }
  return { ...rest, gates };
}

export function speciesPage() {
  const { quantities } = state.lab;
  const said = (gate) => (species) =>
    MINIMA.filter((name) => species[gate][name])
      .map((name) => `${quantities[name].label} ≥ ${species[gate][name]}`)
      .join(", ");
  const minima = (gate) =>
    MINIMA.map((name) => numeric(`${gate}.${name}`, `${quantities[name].label}, ${quantities[name].unit}`));
  const values = [["", "–"], ...KINEMATICS.map((name) => [name, `${quantities[name].label}, ${quantities[name].unit}`])];
  const bound = (_, at) => [
    { name: `gates.${at}.gate`, label: "Gate", width: "double" },
    { name: `gates.${at}.value`, label: "Value", options: values },
    numeric(`gates.${at}.minimum`, "At least"),
    numeric(`gates.${at}.maximum`, "At most"),
  ];
  return profilePage({
    kind: "species",
    profiles: () => state.lab.species,
    columns: ["motile", "progressive", "rapid"].map((gate) => [GATES[gate], said(gate)]),
    opened: (species) => ({ ...species, gates: boundRows(species) }),
    closed,
    sections: (species) => [
      ...Object.entries(GATES).map(([gate, label]) => [
        `${label}: a cell must reach every minimum`,
        minima(gate),
        "five",
      ]),
      [
        "Sizes in µm",
        [
          numeric("head_length_um", "Head length", true),
          numeric("head_width_um", "Head width", true),
          numeric("tail_length_um", "Tail length", true),
        ],
        "three",
      ],
      [
        "A usual ejaculate: any other must be confirmed",
        [
          numeric("ejaculate_m_per_ml.minimum", "Million/mL, from"),
          numeric("ejaculate_m_per_ml.maximum", "Million/mL, to"),
          numeric("ejaculate_ml.minimum", "mL, from"),
          numeric("ejaculate_ml.maximum", "mL, to"),
        ],
        "five",
      ],
      [
        "Named gates: a motile cell must lie within all the rows of that name",
        Array.from({ length: boundRows(species).length + SPARE_BOUNDS }, bound).flat(),
        "five",
      ],
      [
        "Another analyzer's average path: leave it empty for this one's",
        [
          numeric("running_mean.points", "Points in the running mean"),
          { name: "running_mean.alh", label: "ALH, of the peaks", options: [["", "–"], "mean", "max"] },
        ],
        "three",
      ],
    ],
  });
}

// The cut-offs that grade a cell.

import { state } from "../../lib/state.js";
import { numeric, profilePage } from "./profiles.js";

const GATES = {
  motile: "Motile",
  motile_in_place: "Motile in place",
  medium: "Medium",
  rapid: "Rapid",
  progressive: "Progressive",
};
const MINIMA = ["vcl_um_s", "vap_um_s", "vsl_um_s", "str_pct", "lin_pct"];

export function speciesPage() {
  const { quantities } = state.lab;
  const said = (gate) => (species) =>
    MINIMA.filter((name) => species[gate][name])
      .map((name) => `${quantities[name].label} ≥ ${species[gate][name]}`)
      .join(", ");
  const minima = (gate) =>
    MINIMA.map((name) => numeric(`${gate}.${name}`, `${quantities[name].label}, ${quantities[name].unit}`));
  return profilePage({
    kind: "species",
    profiles: () => state.lab.species,
    columns: ["motile", "progressive", "rapid"].map((gate) => [GATES[gate], said(gate)]),
    sections: () => [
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
    ],
  });
}

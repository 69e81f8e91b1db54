// A stored sample under other cut-offs. Nothing is changed.

import { post } from "../lib/api.js";
import { ask, dialog } from "../lib/dialog.js";
import { h, table } from "../lib/dom.js";
import { state } from "../lib/state.js";
import { flat } from "../views/setup/profiles.js";
import { GATES } from "../views/setup/species.js";

/** Ask for the cut-offs, starting from `species`, and show each value that they change. */
export function previewCutOffs(record, species = startingFrom(record)) {
  const fields = Object.entries(GATES).flatMap(([gate, title]) =>
    Object.keys(species[gate])
      .filter((name) => species[gate][name])
      .map((name) => {
        const { label, unit } = state.lab.quantities[name];
        return { name: `species.${gate}.${name}`, label: `${title}: ${label}, ${unit}`, kind: "number", needed: true };
      }),
  );

  async function show(values) {
    const tried = structuredClone(species);
    for (const [path, least] of Object.entries(values)) {
      const [, gate, name] = path.split(".");
      tried[gate][name] = least;
    }
    const other = await post(`samples/${record.sample}/preview`, { species: tried, revision: record.revision });
    const text = (value) => (value?.number == null ? "–" : `${value.number} ${value.unit}`);
    const rows = [
      ["Verdict", ...[record, other].map(({ verdict }) => verdict?.outcome ?? "–")],
      ...Object.values(other.shown)
        .map((value) => [value.label, text(record.shown[value.name]), text(value)])
        .filter(([, stored, previewed]) => stored !== previewed),
    ];
    const columns = ["Value", "Stored", "Preview"].map((heading, at) => [heading, (row) => row[at]]);
    dialog("Preview", [h("p.dim", "Only the values that change. Nothing is stored."), table(columns, rows)], [
      { key: "G", label: "Other cut-offs", stays: true, run: () => previewCutOffs(record, tried) },
    ]);
  }

  ask("Try other cut-offs", fields, "Preview", show, { values: flat({ species }), order: [] });
}

/** The set-up's present cut-offs for the sample's species, or else the sample's own. */
function startingFrom({ species }) {
  const present = state.lab.species.find(({ name }) => name === species.name) ?? species;
  return { ...species, ...Object.fromEntries([...Object.keys(GATES), "gates"].map((key) => [key, present[key]])) };
}

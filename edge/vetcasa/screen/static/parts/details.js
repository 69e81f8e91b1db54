// The form for a sample's details, new or amended.

import { Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { InputForm } from "../lib/form.js";
import { objectiveChoices, state } from "../lib/state.js";

const FIRST = [
  "animal",
  "ejaculate",
  "volume_ml",
  "dilution",
  "protocol",
  "chamber",
  "state",
  "objective",
  "operator",
];

export const LIQUIDS = [
  ["raw", "raw semen"],
  ["extended", "extended"],
];
const STATES = ["fresh", "cooled", "thawed"];

export function detailsForm(submit) {
  const { protocols, chambers, species, usual_chamber } = state.lab;
  const names = (profiles) => profiles.map(({ name }) => name);
  const fields = [
    { name: "animal", label: "Animal", needed: true, placeholder: "Scan or type" },
    { name: "ejaculate", label: "Ejaculate" },
    { name: "volume_ml", label: "Volume, mL or g", kind: "number" },
    { name: "dilution", label: "Dilution, semen + diluent" },
    { name: "protocol", label: "Protocol", options: [["", "Choose"], ...names(protocols)] },
    { name: "chamber", label: "Chamber", options: [["", ""], ...names(chambers)] },
    { name: "state", label: "State", options: STATES },
    { name: "objective", label: "Objective", options: objectiveChoices() },
    { name: "operator", label: "Operator" },
    { name: "extender_added_ml", label: "Extender added, mL", kind: "number" },
    {
      name: "drawn_from",
      label: "Counted from",
      options: [["", "–"], ...LIQUIDS],
    },
    { name: "stage_c", label: "Stage, °C", kind: "number" },
    { name: "batch", label: "Batch" },
    { name: "retest_of", label: "Retest of sample", kind: "number" },
    { name: "species", label: "Species", options: [["", "As protocol"], ...names(species)] },
    { name: "breed", label: "Breed" },
    { name: "collection_time", label: "Collected at", placeholder: "08:30, or 2026-03-04 08:30" },
    { name: "dose_ml", label: "Straw or dose tested, mL", kind: "number" },
    { name: "note", label: "Note", width: "whole" },
  ];
  const form = new InputForm(fields, { submit, order: FIRST.slice(0, 4) });
  const rest = fields.map(({ name }) => name).filter((name) => !FIRST.includes(name));
  const more = h("details", h("summary", "Extender, batch, retest and note"), form.grid(rest, "three"));

  function showDefaults() {
    const protocol = protocols.find(({ name }) => name === form.controls.protocol.value);
    form.controls.dilution.placeholder = protocol?.dilution
      ? `${protocol.dilution}, as protocol`
      : "as in 1+9";
    form.controls.chamber.options[0].text = protocol?.chamber ?? usual_chamber ?? "None";
    more.open ||= Boolean(protocol && !protocol.dose && lacking({ details: {}, protocol }).length);
  }
  form.controls.protocol.addEventListener("change", showDefaults);

  return {
    form,
    element: h("", form.grid(FIRST, "three"), more),
    send: (use) =>
      form.send((details) => {
        if (!details.state) throw new Refusal("say how it was kept", "state");
        if (details.extender_added_ml && !details.drawn_from)
          throw new Refusal("was the drop taken before or after the extender went in?", "drawn_from");
        const isEjaculate = details.state === "fresh" && !details.retest_of;
        if (isEjaculate && details.drawn_from === "extended" && !details.extender_added_ml)
          throw new Refusal("how much went in?", "extender_added_ml");
        return use(details);
      }),
    set(details) {
      // Nothing tells whether doses were cooled or frozen, so a retest has to say.
      const kept = details.retest_of && !details.state ? [["", "Choose"]] : [];
      const states = [...kept, ...STATES.map((name) => [name, name])];
      form.controls.state.replaceChildren(...states.map(([value, label]) => new Option(label, value)));
      form.set({ ...details, extender_added_ml: details.extender_added_ml || null });
      more.open ||= innerHeight > 700 || rest.some((name) => details[name]);
      showDefaults();
    },
  };
}

/** The details that the doses of an open sample still wait for. */
export function lacking({ details, entries, protocol }) {
  const needsDose = Object.keys(protocol.limits).some((name) => name.endsWith("_per_dose_millions"));
  if (!protocol.dose || details.retest_of) return needsDose && !details.dose_ml ? ["dose_ml"] : [];
  const counting = entries.concentration_m_per_ml == null ? ["dilution", "chamber"] : [];
  const extending = details.drawn_from === "extended" ? ["extender_added_ml"] : [];
  return ["volume_ml", ...counting, ...extending].filter((name) => !details[name]);
}

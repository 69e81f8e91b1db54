// The open sample: its steps, and what can be done at any of them.

import { run } from "../lib/actions.js";
import { get, Refusal } from "../lib/api.js";
import { ask, dialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { change, go, refresh, refreshLab, state, uniqueKey } from "../lib/state.js";
import { detailsForm, lacking, LIQUIDS } from "../parts/details.js";
import { report, sampleTitle } from "../parts/report.js";
import { followRows } from "../parts/rows.js";
import { captureStep } from "./capture.js";
import { reviewStep } from "./review.js";
import { stillsStep } from "./stills.js";
import { tailsStep } from "./tails.js";
import { tallyStep } from "./tally.js";

const STEPS = [
  ["capture", "Capture", "C", captureStep],
  ["review", "Review", "R", reviewStep],
  ["tails", "Tails", "W", tailsStep],
  ["tally", "Tally", "Y", tallyStep],
  ["stills", "Stills", "S", stillsStep],
  ["result", "Result", "V", resultStep],
];
const COUNT = [
  { name: "concentration_m_per_ml", label: "Million/mL, before any counting dilution", kind: "number" },
  { name: "concentration_source", label: "From", placeholder: "photometer" },
];
const VIABLE = { name: "viable_pct", label: "Viable, %, if that was read too", kind: "number" };
const COUNT_OF = {
  name: "concentration_drawn_from",
  label: "The reading is of",
  options: [["", "Choose"], ...LIQUIDS],
};
/** The detail by which the operator stands by each implausible value. */
const CONFIRMED = { implausible_dilution: "dilution_confirmed", implausible_volume: "volume_confirmed" };
// The analyzer keeps what is not named, so a field that was emptied must be named.
const NO_EXAM = { owner: "", age_months: null, scrotal_cm: null, physical: null, findings: "" };
const EXAM = [
  { name: "owner", label: "Owner" },
  { name: "age_months", label: "Age, months", kind: "number" },
  { name: "scrotal_cm", label: "Scrotal circumference, cm", kind: "number" },
  {
    name: "physical",
    label: "Physical examination",
    options: [
      ["", "Not done"],
      ["normal", "Normal"],
      ["may_recover", "Fault that may heal"],
      ["unsound", "Unsound"],
    ],
  },
  { name: "findings", label: "Findings", width: "whole" },
];

function resultStep({ common }) {
  const element = h("");
  return {
    element,
    update: () => fill(element, report(state.sample, common.confirm)),
    actions: () => [
      common.details,
      common.count,
      common.exam,
      common.discard,
      { ...common.finish, primary: true },
    ],
  };
}

function commonActions(number) {
  const finishKey = uniqueKey();

  /** Saves what a dialog that opens now makes of these entries, unless they change meanwhile. */
  function entering(...names) {
    const seen = Object.fromEntries(names.map((name) => [`entries.${name}`, state.sample.entries[name]]));
    return (entries) => change(number, "entries", { entries, seen });
  }

  async function amend() {
    const [waiting] = await Promise.all([get("worklist"), refreshLab()]);
    const { details, protocol } = state.sample;
    const parts = detailsForm(() => run(actions.at(-1))),
      { form, element, send } = parts;
    const isRenamed = () => ["animal", "ejaculate"].some((name) => form.controls[name].value !== details[name]);
    const rows = followRows(parts, {
      rows: () => (isRenamed() ? waiting : []),
      begun: (row) => ({ ...details, species: null, ...withoutUsual(rows.typed.protocol ?? row?.protocol ?? protocol.name) }),
    });
    rows.show();
    const before = form.typed();

    /** What came with the wrong protocol goes with it. */
    function withoutUsual(other) {
      const chosen = state.lab.protocols.find(({ name }) => name === other && name !== protocol.name);
      const isUsual = (name) => chosen?.[name] && details[name] === (protocol[name] ?? state.lab[`usual_${name}`]);
      return Object.fromEntries(["dilution", "chamber"].filter(isUsual).map((name) => [name, ""]));
    }
    form.controls.protocol.addEventListener("change", rows.show);

    /** Only what was changed here, since the host may have changed the rest meanwhile. */
    function store(values) {
      const now = { ...state.sample.details, ...(values.protocol !== before.protocol && { species: null }) };
      const seen = { details: state.sample.details };
      for (const [name, typed] of Object.entries(form.typed()))
        if (typed !== before[name]) [now[name], seen[`details.${name}`]] = [values[name], details[name]];
      return change(number, "details", { details: now, row: rows.row?.id, seen });
    }

    const save = { key: "Ctrl+Enter", label: "Save", primary: true, run: () => (rows.settle(), send(store)) };
    const actions = dialog("Details", [element, rows.element], [save], { wide: true });
    form.controls[lacking(state.sample)[0]]?.focus();
  }

  const store = () => change(number, "finish", { key: finishKey });

  /** Asks first if anything is in doubt, with the ways to settle it at hand. */
  async function finish() {
    await common.settled();
    const doubts = await get(`samples/${number}/doubts`);
    if (!doubts.length) return store();
    await refresh();
    const needs = (...names) =>
      state.sample.verdict?.checks.some(
        ({ name, outcome }) => outcome === "incomplete" && names.includes(name),
      );
    const isProposed = ({ name, reason }) => name === "unconfirmed_tails" || (reason.includes("only proposed") && state.sample.tails.length);
    const remedies = [
      state.sample.verdict?.checks.some(isProposed) && { key: "W", label: "Tails", run: () => go("/sample/tails") },
      (lacking(state.sample).length > 0 || common.confirm) && common.details,
      common.confirm,
      state.sample.warnings.some(({ code }) => code === "no_count_source") && common.count,
      needs("physical", "scrotal_cm") && common.exam,
      needs("normal_forms_pct") && { key: "T", label: "Tally", run: () => go("/sample/tally") },
    ].filter(Boolean);
    dialog(
      "Finish all the same?",
      doubts.map((doubt) => h("p.notice", doubt)),
      [
        ...remedies.map((remedy, at) => ({ ...remedy, primary: at === 0 })),
        ...(remedies.includes(common.details) ? [] : [common.details]),
        { key: "Y", label: "Finish", primary: !remedies.length, run: store },
      ],
    );
  }

  const common = {
    /** A step with changes still on their way replaces this. */
    settled: async () => {},
    finish: { key: "F", label: "Finish", apart: true, run: finish },
    details: { key: "I", label: "Details", run: amend },
    count: {
      key: "K",
      label: "Enter count",
      run() {
        const enter = entering("concentration_m_per_ml", VIABLE.name);
        const isExtended = state.sample.details.extender_added_ml > 0;
        function save(values) {
          if (isExtended && values.concentration_m_per_ml && !values[COUNT_OF.name])
            throw new Refusal("was it taken before or after the extender went in?", COUNT_OF.name);
          return enter({ concentration_m_per_ml: null, viable_pct: null, ...values });
        }
        const fields = isExtended ? [...COUNT, COUNT_OF] : COUNT;
        ask("Concentration from a photometer or counter", [...fields, VIABLE], "Save", save, {
          order: fields.map(({ name }) => name),
          values: state.sample.entries,
          note: "It replaces the analyzer's count, and is marked as entered. Leave it empty to take it back.",
        });
      },
    },
    get exam() {
      return (
        state.sample.protocol.kind === "soundness" && {
          key: "E",
          label: "Exam",
          run() {
            const enter = entering("exam");
            ask("Soundness examination", EXAM, "Save", (exam) => enter({ exam: { ...NO_EXAM, ...exam } }), {
              values: state.sample.entries.exam ?? {},
            });
          },
        }
      );
    },
    get confirm() {
      const { warnings, details } = state.sample,
        doubt = warnings.find(({ code }) => code in CONFIRMED);
      const stand = () => change(number, "details", { details: { ...details, [CONFIRMED[doubt.code]]: true }, seen: { details } });
      return (
        doubt && {
          doubt,
          key: "O",
          label: "Confirm",
          run: () =>
            dialog("Is this right?", h("p", doubt.message), [
              { key: "Y", label: "It is right", primary: true, run: stand },
            ]),
        }
      );
    },
    discard: {
      key: "Delete",
      label: "Discard",
      run: () =>
        dialog(
          "Discard this sample?",
          h("p", "What was captured and entered since it was opened gives no result."),
          [{ key: "Y", label: "Discard", primary: true, run: () => change(number, "cancel") }],
        ),
    },
  };
  return common;
}

export async function sampleView(context) {
  const [name, , , open] = STEPS.find(([step]) => step === context.parts[0]) ?? STEPS[0];
  const number = state.sample.sample,
    common = commonActions(number);
  const step = await open({ ...context, common, number, record: () => state.sample, editable: true });
  const keysOnly = () =>
    [common.details, common.count, common.exam, common.confirm, common.discard, common.finish]
      .filter(Boolean)
      .map(({ key, label, run }) => ({ key, help: label, run }));
  return {
    ...step,
    name,
    get title() {
      return sampleTitle(state.sample);
    },
    tabs: () =>
      STEPS.map(([path, label, key]) => ({ key, label, path: `/sample/${path}`, current: path === name })),
    actions: () => [...step.actions(), ...keysOnly(), { key: "Space", run: () => go("/sample/capture") }],
  };
}

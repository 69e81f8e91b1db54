// A sample's result, open or stored. The analyzer words every number; this lays them out.

import { button } from "../lib/actions.js";
import { card, chip, facts, h, table } from "../lib/dom.js";
import { count, number, when, words } from "../lib/format.js";
import { histogram } from "./charts.js";

const HEADLINE = [
  "concentration_m_per_ml",
  "total_cells_millions",
  "total_motility_pct",
  "progressive_motility_pct",
];
const SOUNDNESS = ["progressive_motility_pct", "normal_forms_pct", "total_motility_pct"];

export const sampleTitle = ({ sample, details }) =>
  [`#${sample}`, details.animal, details.ejaculate].filter(Boolean).join(" · ");

export const sampleLink = (sample, text) => h("a.link", { href: `#/record/${sample}` }, `#${sample} ${text}`.trim());

export const notice = ({ message, field, withheld }) =>
  h(`p.notice.${withheld.length ? "bad" : "warn"}`, field ? `Field ${field}: ${message}` : message);

const TONES = { for_release: "good", failed: "bad", recalled: "bad", held: "warn", under_correction: "warn" };

export const standingChip = ({ standing: { state } }) =>
  chip(state.replace("_", " "), TONES[state] ?? "incomplete");

/** Where the standing says more than the verdict does. */
function standingCard({ standing, standing_reason, is_overruled, sample }) {
  return (
    standing_reason &&
    h(
      `section.card.verdict.standing.${is_overruled ? "bad" : (TONES[standing.state] ?? "")}`,
      h("", h("p.big.toned", words(standing.state)), is_overruled && h("p.small", "Do not release")),
      h("p", standing_reason, " ", standing.by && sampleLink(standing.by, standing.by === sample ? "now" : "")),
    )
  );
}

const origin = (value) =>
  value.number != null && value.origin !== "measured" && chip(value.origin, "incomplete");

/** The reason, without the label that stands beside it. */
const brief = ({ label, doubt }) => doubt.replace(new RegExp(`^${label} (is )?`), "");

function tile(value) {
  return h(
    "section.card.tile",
    { "data-name": value.name },
    h("h2", value.label),
    value.number == null
      ? h("p.absent", value.withheld ? "Withheld" : "Not given")
      : h("p.big", value.number, h("small", ` ${value.unit.replace("million", "M")}`)),
    h("p.small.dim", origin(value), value.interval && ` 95%: ${value.interval}`),
    value.doubt && value.origin && h("p.small.warn.toned", brief(value)),
  );
}

function verdictCard({ verdict, protocol, revision, is_overruled }) {
  if (!verdict)
    return h(
      "section.card.verdict",
      h("p.dim", `The protocol ${protocol.name} sets no limits, so there is no verdict.`),
    );
  return h(
    `section.card.verdict.${is_overruled ? "" : verdict.outcome}`,
    h(
      "",
      is_overruled ? h("p", `Measured as ${verdict.outcome}`) : h("p.big.toned", words(verdict.outcome)),
      h("p.small.dim", revision ? protocol.name : "so far"),
      protocol.starting_values && h("p.small.dim", "Limits are starting values"),
    ),
    h(
      ".checks",
      verdict.checks.map(({ outcome, reason }) => h("p.small", chip(outcome), " ", reason)),
    ),
  );
}

function dosesCard({ doses, protocol, verdict, standing }) {
  const isReleased = standing ? standing.state === "for_release" : verdict?.outcome === "pass";
  const figure = (value, unit) => h("p.big", value, " ", h("small", unit));
  return h(
    "section.card.wide.doses",
    doses.problem
      ? [h("h2", "Doses"), h("p.notice", doses.problem)]
      : h(
          ".figures",
          figure(doses.count, `${doses.count === 1 ? "dose" : "doses"} of ${protocol.dose.volume_ml} mL`),
          figure(Number(doses.extender_ml.toFixed(4)), "mL of extender to add"),
          !isReleased && chip("not for release", "warn"),
        ),
    h(
      ".steps",
      doses.steps.map((step) => h("p.small.dim", step)),
    ),
  );
}

function speedsCard({ histograms, bin_um_s, shown }) {
  const figures = Object.entries(histograms).map(([name, shares]) => {
    const label = `${shown[name].label}, µm/s`,
      edges = [0, ...shares.map((_, at) => (at + 1) * bin_um_s)];
    return h("figure", h("figcaption.small.dim", label), histogram(label, edges, shares));
  });
  return (
    figures.length > 0 && h("section.card.wide", h("h2", "Speeds of motile cells"), h(".histograms", figures))
  );
}

/** Droplets and tail defects, where the fields were looked at for them. */
export function tailsCard({ result, tails, tails_remark }) {
  if (!result?.forms) return null;
  const { reason, origin: state } = result.forms;
  const line = ({ label, number, interval }) =>
    h(".spread.small", h("span.dim", label), h("span", h("b", `${number}%`), " ", h("span.dim", interval)));
  return h(
    "section.card.wide.summary.shares",
    h("h2", "Droplets and tails ", !reason && state !== "measured" && chip(state, state === "proposed" ? "warn" : "good")),
    reason && h("p.notice", reason),
    h(".values", tails.filter(({ number }) => number != null).map(line)),
    tails_remark && h("p.small.dim", tails_remark),
  );
}

function valuesCard(values) {
  const line = (value) =>
    h(
      "",
      facts([[value.label, value.number == null ? "–" : [origin(value), ` ${value.number} ${value.unit}`]]]),
      value.doubt && h("p.small.warn.toned", brief(value)),
    );
  return values.length > 0 && h("section.card.wide", h("h2", "All values"), h(".values", values.map(line)));
}

function aboutCard({
  details,
  entries,
  result,
  protocol,
  pooled_from,
  revision,
  reason,
  collected_at,
  finished_at,
  clock,
  standing,
}) {
  const { exam } = entries;
  return card(
    "Sample",
    facts([
      ["Animal", details.animal],
      ["Ejaculate", details.ejaculate],
      ["Operator", details.operator],
      ["Breed", details.breed],
      ["Collected", details.collection_time],
      [details.collection_time ? "Examined" : "Collected", when(collected_at) + (clock === "ok" ? "" : ` (clock ${clock})`)],
      revision > 0 && ["Finished", when(finished_at)],
      standing && ["Standing", standingChip({ standing })],
      revision > 1 && [`Revision ${revision}`, reason],
      ["Protocol", protocol.name],
      ["State", details.state],
      ["Batch", details.batch],
      details.dose_ml && ["Dose", `${details.dose_ml} mL`],
      ["Chamber", result?.chamber?.name],
      ["Dilution", result?.dilution],
      ["Count from", [entries.concentration_source, entries.concentration_drawn_from].filter(Boolean).join(", ")],
      result?.um_per_px && ["Picture", `${number(result.um_per_px, 3)} µm/px, ${number(result.fps)} fps`],
      details.retest_of && ["Retest of", sampleLink(details.retest_of, "")],
      ...pooled_from.map((part) => [
        "Pooled from",
        sampleLink(part.sample, `${part.animal} ${part.ejaculate}`),
      ]),
      ...(exam
        ? [
            ["Owner", exam.owner],
            ["Age, months", exam.age_months],
            ["Scrotum, cm", exam.scrotal_cm],
            ["Findings", exam.findings],
          ]
        : []),
      ["Note", details.note],
    ]),
  );
}

function fieldsCard({ fields, result }) {
  const shown = (name) => (field) => (field.values ? number(field.values[name]) : "");
  return (
    fields.length > 0 &&
    card(
      `${count(fields.length, "field")}, ${number(result?.cells_graded ?? 0)} cells`,
      table(
        [
          [
            "Field",
            (field) =>
              field.left_out
                ? `${field.number} dropped: ${field.left_out}`
                : `${field.number}${field.values ? "" : " left out: a repeat"}`,
            "text",
          ],
          ["Cells", shown("cells_graded"), "number"],
          ["Motile %", shown("total_motility_pct"), "number"],
          ["Prog. %", shown("progressive_motility_pct"), "number"],
        ],
        fields,
      ),
    )
  );
}

/** `confirm` is the action that settles an implausible value, its `doubt`, when there is one. */
export function report(record, confirm, ...more) {
  const first = record.protocol.kind === "soundness" ? SOUNDNESS : HEADLINE;
  const others = Object.values(record.shown).filter(
    ({ name }) => !first.includes(name) && name in record.values && !record.tails.some((tail) => tail.name === name),
  );
  const doubt = confirm?.doubt;
  const warnings = record.warning_texts.filter((text) => text !== doubt?.message);
  return h(
    ".report",
    doubt &&
      h("section.card.wide.asking", h("p.notice", doubt.message), button({ ...confirm, primary: true })),
    standingCard(record),
    verdictCard(record),
    h(
      ".tiles.wide",
      first.map((name) => tile(record.shown[name])),
    ),
    record.doses && dosesCard(record),
    warnings.length > 0 &&
      h(
        "section.card.wide.warnings",
        h("h2", "Warnings"),
        warnings.map((text) => h("p.notice", text)),
      ),
    tailsCard(record),
    speedsCard(record),
    valuesCard(others),
    aboutCard(record),
    fieldsCard(record),
    more,
  );
}

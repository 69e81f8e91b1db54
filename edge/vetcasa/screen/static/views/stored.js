// A finished sample or pool: its result, its papers, and what may follow it.

import { say } from "../lib/actions.js";
import { download, get, post, query } from "../lib/api.js";
import { ask, askReason, dialog, showPdf } from "../lib/dialog.js";
import { card, h, table } from "../lib/dom.js";
import { bench, go, refresh, state } from "../lib/state.js";
import { previewCutOffs } from "../parts/preview.js";
import { report, sampleTitle } from "../parts/report.js";
import { COLUMNS } from "./history.js";
import { reviewStep } from "./review.js";

const AGAIN = [
  { name: "reason", label: "Reason", needed: true },
  { name: "um_per_px", label: "µm per pixel, if it was wrong", kind: "number" },
];

export async function storedView(context) {
  const [number, part] = context.parts,
    path = `samples/${encodeURIComponent(number)}`;
  const revision = /^\d+$/.test(part) ? part : null;
  const load = () => Promise.all([get(path + query({ revision })), get(`samples${query({ retest_of: number })}`)]);
  const [record, retests] = await load();
  const { details, fields } = record;
  const isSuperseded = record.revision < record.revisions.at(-1);
  const frame = {
    async refresh() {
      if (JSON.stringify(await load()) === JSON.stringify([record, retests]) || context.signal.aborted) return;
      go(location.hash.slice(1));
      if (!("busy" in document.body.dataset)) say("This result has changed, and is shown as it now stands.", "warn");
    },
    title: sampleTitle(record) + (isSuperseded ? ` (revision ${record.revision}, superseded)` : ""),
    tabs: () =>
      fields.length === 0 || isSuperseded
        ? []
        : [
            { key: "V", label: "Result", path: `/record/${number}`, current: part !== "review" },
            { key: "R", label: "Review", path: `/record/${number}/review`, current: part === "review" },
          ],
  };
  if (part === "review")
    return { name: "stored-review", ...frame, ...reviewStep({ ...context, number, record: () => record }) };

  function next(handed) {
    if (state.sample && handed) throw new Error(`Sample ${state.sample.sample} is open. Finish it first.`);
    go("/sample", handed);
  }

  const retest = () =>
    next({
      animal: details.animal,
      ejaculate: details.ejaculate,
      batch: details.batch,
      breed: details.breed,
      collection_time: details.collection_time,
      species: details.species ?? record.protocol.species,
      retest_of: record.sample,
    });

  async function reopen(reason) {
    await post(`${path}/reopen`, { reason });
    await refresh();
    go("/sample/result");
  }

  async function reanalyse(values) {
    await post(`${path}/reanalyse`, values);
    go(`/record/${number}`);
  }

  async function unpool(reason) {
    await post(`${path}/unpool`, { reason, operator: bench.read().operator });
    go(`/record/${number}`);
  }

  const kept = "This result stays on record, and a new revision follows it.";
  const more = () =>
    dialog(
      `Sample ${number}`,
      h("p.dim", "A stored result is never edited. A correction makes a new revision."),
      [
        { key: "J", label: "JSON", run: () => download(`${path}/json${query({ revision })}`) },
        {
          key: "O",
          label: "Reopen",
          stays: true,
          disabled: record.pooled_from.length > 0,
          run: () => askReason("Reopen to correct", "Reopen", reopen, kept),
        },
        {
          key: "A",
          label: "Analyse again",
          stays: true,
          disabled: !fields.length,
          run: () => ask("Analyse the clips again", AGAIN, "Analyse", reanalyse, { note: kept, order: [] }),
        },
        { key: "G", label: "Try cut-offs", stays: true, disabled: !fields.length, run: () => previewCutOffs(record) },
        ...(record.pooled_from.length > 0 && record.standing.state !== "superseded"
          ? [
              {
                key: "U",
                label: "Undo pool",
                stays: true,
                run: () => askReason("Undo the pool", "Undo", unpool, "Only if the ejaculates were not mixed."),
              },
            ]
          : []),
      ],
    );

  const { revisions } = record;
  return {
    name: "stored",
    ...frame,
    element: report(
      record,
      null,
      revisions.length > 1 &&
        card(
          "Revisions",
          h(
            ".row",
            revisions.map((at) => h("a.link", { href: `#/record/${number}/${at}` }, `Revision ${at}`)),
          ),
        ),
      retests.length > 0 &&
        h(
          "section.card.wide.retests",
          h("h2", "Retests"),
          table(COLUMNS, retests, ({ sample }) => go(`/record/${sample}`)),
        ),
    ),
    scanned: next,
    actions: () => [
      { key: "P", label: "PDF", run: () => showPdf("Report", `${path}/pdf${query({ revision })}`) },
      record.protocol.kind === "semen" && {
        key: "L",
        label: "Label",
        disabled: isSuperseded,
        run: () => showPdf("Label", `${path}/label`),
      },
      { key: "T", label: "Trend", run: () => go(`/trend/${encodeURIComponent(details.animal)}`) },
      { key: "E", label: "Retest", run: retest },
      { key: "M", label: "More", run: more },
      { key: "N", label: "Next sample", primary: true, apart: true, run: () => next() },
    ],
  };
}

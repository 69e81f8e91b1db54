// Finished samples: search, pool, and export a day.

import { run } from "../lib/actions.js";
import { download, get, post, query } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { chip, fill, h, rowKeys, table } from "../lib/dom.js";
import { InputForm } from "../lib/form.js";
import { number, when } from "../lib/format.js";
import { bench, go, operatorField, state, uniqueKey } from "../lib/state.js";
import { standingChip } from "../parts/report.js";

const PAGE = 50,
  MOST = 500;

/** The search, the ticks and the place in the list, kept while the operator looks at its results. */
let kept = null;
for (const event of ["moved", "hashchange"])
  addEventListener(event, () => /^#\/(history|record|trend)/.test(location.hash) || (kept = null));

const isForRelease = ({ standing }) => standing.state === "for_release";

const kind = ({ retest_of, pooled_from, state: how, batch }) =>
  [
    pooled_from.length && `pool of ${pooled_from.length}`,
    retest_of && `retest of #${retest_of}`,
    how !== "fresh" && how,
    batch,
  ]
    .filter(Boolean)
    .join(", ");

export const COLUMNS = [
  ["#", (row) => row.sample, "number"],
  ["Collected", (row) => h("span.small.time", when(row.collected_at), row.clock !== "ok" && "?")],
  [
    "Animal",
    (row) => [row.animal, h("p.small.dim", [row.ejaculate, kind(row)].filter(Boolean).join(" · "))],
    "text",
  ],
  ["M/mL", (row) => number(row.values.concentration_m_per_ml, 1), "number"],
  ["Motile", (row) => number(row.values.total_motility_pct, 1), "number"],
  ["Prog.", (row) => number(row.values.progressive_motility_pct, 1), "number"],
  ["Doses", (row) => number(isForRelease(row) ? row.doses : null), "number"],
  // A test releases nothing, so its verdict is what there is to know.
  ["Standing", (row) => (row.standing.state === "test_only" ? row.outcome && chip(row.outcome) : standingChip(row))],
];

export async function historyView({ signal, redraw }) {
  const form = new InputForm(
    [
      { name: "text", label: "Animal, batch or number" },
      { name: "first_day", label: "From", kind: "date" },
      { name: "last_day", label: "To", kind: "date" },
    ],
    {
      order: [],
      submit: () => run({ run: async () => (await search(), list.querySelector("tr[tabindex]")?.focus()) }),
    },
  );
  const list = h(".card.rows"),
    { typed = {}, picked = new Set(), length = 0, opened } = kept ?? {};
  form.set(typed);
  let rows = [],
    hasMore = false,
    asked = 0;

  function pick({ sample }, box) {
    box.checked = !picked.delete(sample) && Boolean(picked.add(sample));
    redraw();
  }

  const box = (row) => {
    const input = h("input", {
      type: "checkbox",
      tabindex: -1,
      checked: picked.has(row.sample),
      "aria-label": `Pool sample ${row.sample}`,
      onchange: () => pick(row, input),
    });
    const canBePooled = isForRelease(row) && !row.pooled_from.length;
    if (!canBePooled) picked.delete(row.sample);
    return canBePooled && h("label.pick", { onclick: (event) => event.stopPropagation() }, input);
  };

  function open({ sample }) {
    kept = { typed: form.typed(), picked, length: rows.length, opened: sample };
    go(`/record/${sample}`);
  }

  const lines = () => [...list.querySelectorAll("tr[tabindex]")];
  const focusOn = (sample) => lines()[rows.findIndex((row) => row.sample === sample)]?.focus();

  async function search(before, limit = PAGE) {
    const turn = ++asked,
      found = await get(`samples${query({ ...form.read(), before, limit })}`, signal);
    if (turn !== asked) return;
    hasMore = found.length === limit;
    // A row that is replaced under a finger loses the tap.
    if (!before && found.length && JSON.stringify(found) === JSON.stringify(rows)) return redraw();
    const focused = before ? found[0]?.sample : rows[lines().indexOf(document.activeElement)]?.sample;
    rows = before ? [...rows, ...found] : found;
    const nothing = Object.keys(form.read()).length
      ? "No sample matches."
      : "No sample has been finished yet.";
    fill(
      list,
      rows.length
        ? table([["Pool", box], ...COLUMNS], rows, open)
        : h("p.empty", nothing),
    );
    focusOn(focused);
    redraw();
  }

  async function pool() {
    const key = uniqueKey(),
      samples = [...picked].sort((one, other) => one - other);
    const fields = [
      { name: "batch", label: "Batch", needed: true },
      operatorField,
      { name: "extender_added_ml", label: "Extender added to the pool, mL", kind: "number" },
    ];
    const labelled = await get(`labelled?${new URLSearchParams(samples.map((n) => ["samples", n]))}`);
    const note =
      labelled.length > 0 &&
      `A label was printed for sample ${labelled.join(" and ")}. Pooling makes it void: destroy it.`;
    const make = async (values) => go(`/record/${await post("pools", { samples, key, ...values })}`);
    ask(`Pool samples ${samples.join(", ")}`, fields, "Pool", make, { values: bench.read(), note });
  }

  const exportDay = () =>
    ask(
      "Export a day",
      [
        { name: "day", label: "Day", kind: "date", needed: true },
        { name: "decimal_comma", label: "Decimal comma", kind: "checkbox" },
      ],
      "Save CSV",
      ({ day, decimal_comma }) => download(`days/${day}${query({ decimal_comma })}`),
      {
        values: {
          day: form.typed().last_day || form.typed().first_day || state.status.now.slice(0, 10),
          decimal_comma: (1.5).toLocaleString().includes(","),
        },
        order: [],
      },
    );

  const element = h(
    ".stack.filling",
    { oninput: ({ target }) => target.name && run({ counts: true, run: () => search() }) },
    form.grid(undefined, "three"),
    list,
  );
  kept = null;
  const searchAgain = (shown) => search(null, Math.min(Math.max(shown, PAGE), MOST));
  await searchAgain(length);
  return {
    name: "history",
    title: "History",
    element,
    shown() {
      form.controls.text.focus();
      focusOn(opened);
    },
    refresh: () => searchAgain(rows.length),
    async scanned(text) {
      form.set({ text });
      await search();
    },
    actions: () => [
      { key: "F6", label: "Export a day", run: exportDay },
      { label: "Confirmed crops", run: () => download("training-sets") },
      hasMore && { key: "PageDown", label: "Older", run: () => search(rows.at(-1).sample) },
      {
        key: "F7",
        label: picked.size ? `Pool ${picked.size}` : "Pool",
        apart: true,
        primary: picked.size > 1,
        disabled: picked.size < 2,
        run: pool,
      },
      {
        key: "Space",
        help: "Tick the row for a pool",
        run: () => document.activeElement.closest("tr")?.querySelector("input")?.click(),
      },
      ...rowKeys(list),
    ],
  };
}

// A new sample: scanned, typed, or taken from the worklist.

import { run, say } from "../lib/actions.js";
import { get, pickFile, post, Refusal } from "../lib/api.js";
import { dialog } from "../lib/dialog.js";
import { card, fill, h, rowKeys, table } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { bench, refresh, state, uniqueKey } from "../lib/state.js";
import { detailsForm } from "../parts/details.js";
import { livePicture } from "../parts/live.js";
import { followRows } from "../parts/rows.js";

export async function entryView({ signal, redraw, handed }) {
  let waiting = await get("worklist", signal),
    isSent = false;
  const key = uniqueKey(),
    remembered = bench.read(),
    retest = handed?.retest_of ? handed : {};
  const start = {
    key: "Ctrl+Enter",
    label: "Start",
    primary: true,
    apart: true,
    run: () => (rows.settle(), details.send(begin)),
  };
  const details = detailsForm(() => run(start));
  const rows = followRows(details, { rows: () => waiting, begun, changed: redraw });
  const { animal, volume_ml } = details.form.controls;
  const list = h(".card.rows"),
    due = h("p.notice");

  function begun(row) {
    const { operator, protocol, objective } = remembered;
    const isUsual = !row?.species && !row?.retest_of && !retest.retest_of;
    return {
      operator,
      objective: objective in state.lab.objectives ? objective : null,
      protocol: isUsual && state.lab.protocols.some(({ name }) => name === protocol) ? protocol : null,
      ...retest,
    };
  }

  async function begin(values) {
    // The species' own protocol has the limits for fresh semen, which a retest seldom wants.
    if (!values.protocol && (!values.species || values.retest_of)) throw new Refusal("choose one", "protocol");
    isSent = true;
    await post("samples", { details: values, row: rows.row?.id, key }).catch((error) => {
      isSent = false;
      throw error;
    });
    await refresh();
  }

  // What a row or a retest brings is theirs alone. What the operator chooses for the bench lasts.
  for (const name of ["protocol", "objective", "operator"]) {
    details.form.controls[name].addEventListener("input", ({ target }) => {
      if (name === "operator" || !details.form.controls.retest_of.value) bench.keep({ [name]: target.value });
    });
  }
  signal.addEventListener("abort", () => {
    if (!rows.typed.animal || isSent) return;
    if (state.sample)
      say(`Sample ${state.sample.sample} was started elsewhere. Enter ${rows.typed.animal} again after it.`, "bad");
    else say(`${rows.typed.animal} was not started, so its details are not kept.`, "warn");
  });

  function choose(row) {
    if (retest.retest_of && row.retest_of !== retest.retest_of)
      return say("This is a retest. For a sample from the worklist, press F2 first.", "warn");
    rows.choose(row);
    volume_ml.focus();
    volume_ml.select();
  }

  function showList() {
    const columns = [
      [`Worklist: ${waiting.length}`, (row) => row.animal, "text"],
      ["Ejaculate", (row) => row.ejaculate, "text"],
    ];
    fill(
      list,
      waiting.length
        ? table(columns, waiting, choose)
        : h("p.empty.small", "No worklist. Import a CSV or Excel file with a row for each sample."),
    );
    redraw();
  }

  function showDue() {
    const names = state.lab.checks_due;
    fill(due, `Today's check is still to do: ${names.join(", ")}.`).hidden = !names.length;
  }

  async function reload() {
    const before = JSON.stringify(waiting);
    waiting = await get("worklist", signal);
    showDue();
    if (JSON.stringify(waiting) === before) return;
    showList();
    if (rows.row) rows.settle();
  }

  async function importList() {
    const file = await pickFile(".csv,.tsv,.txt,.xlsx");
    if (!file) return;
    const { added, changed, already_run } = await post("worklist", file);
    await reload();
    const told = [
      `${count(added, "sample")} added`,
      changed && `${changed} changed`,
      already_run && `${already_run} left off as run today`,
    ];
    say(`${told.filter(Boolean).join(", ")}.`, changed || already_run ? "warn" : "good");
  }

  const clearList = () =>
    dialog("Clear the worklist?", h("p", `${count(waiting.length, "sample")} on it have not been run.`), [
      { key: "Y", label: "Clear", primary: true, run: () => post("worklist/clear").then(reload) },
    ]);

  function scanned(text) {
    animal.value = text;
    for (const event of ["input", "entered"]) animal.dispatchEvent(new Event(event));
  }

  return {
    name: "entry",
    get title() {
      const number = retest.retest_of ?? rows.row?.retest_of;
      return number ? `Retest of sample ${number}` : "New sample";
    },
    element: h(
      ".split.entry",
      card(null, details.element, rows.element, state.lab.note && h("p.notice.good", state.lab.note), due),
      h(".stack", livePicture(signal).element, list),
    ),
    scanned,
    refresh: reload,
    shown() {
      showList();
      showDue();
      rows.show();
      (retest.retest_of ? volume_ml : animal).focus();
      if (typeof handed === "string") scanned(handed);
    },
    actions: () => [
      { key: "F6", label: "Import worklist", run: importList },
      waiting.length > 0 && { key: "F7", label: "Clear worklist", run: clearList },
      start,
      ...rowKeys(list),
    ],
  };
}

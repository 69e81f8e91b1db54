// Morphology by eye: one key for each cell.

import { button, say } from "../lib/actions.js";
import { insist } from "../lib/api.js";
import { ask, dialog } from "../lib/dialog.js";
import { card, fill, h, meter } from "../lib/dom.js";
import { change, refresh, state } from "../lib/state.js";

/** The eyes are at the microscope, so the last cell is told by ear. */
function chime() {
  const audio = new AudioContext(),
    tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
  tone.onended = () => audio.close();
  tone.start();
  tone.stop(audio.currentTime + 0.3);
}

export function tallyStep({ common, number, redraw }) {
  const keyed = [],
    summary = h(".stack"),
    { protocol } = state.sample;
  let tally = {},
    saved = {},
    unsent = false,
    sending = null;
  const total = () => Object.values(tally).reduce((sum, cells) => sum + cells, 0);

  /** One request at a time, with all that was keyed meanwhile, so that none overtakes another. It outlasts a restart. */
  async function send() {
    try {
      while (unsent) {
        unsent = false;
        const body = { entries: { tally }, seen: { "entries.tally": saved } };
        await insist(() => change(number, "entries", body));
        saved = body.entries.tally;
      }
    } catch (error) {
      unsent = false;
      keyed.length = 0;
      await refresh();
      throw new Error(`The last cells were not counted. ${error.message}`);
    } finally {
      sending = null;
      update();
    }
  }

  function set(counts) {
    tally = Object.fromEntries(Object.entries(counts).filter(([, cells]) => cells > 0));
    unsent = true;
    sending ??= send();
    update();
    return sending;
  }
  common.settled = async () => sending;

  const add = (name, cells) => set({ ...tally, [name]: (tally[name] ?? 0) + cells });
  const forms = state.lab.forms.map(({ name, label, key }) => {
    const action = {
      key: key.toUpperCase(),
      label,
      counts: true,
      run() {
        keyed.push(name);
        if (total() + 1 === protocol.min_tally_cells)
          (chime(), say(`${protocol.min_tally_cells} cells are counted.`));
        return add(name, 1);
      },
    };
    const cells = h("b");
    return { name, action, cells, element: button({ ...action, label: h("span", label) }, cells) };
  });

  function update() {
    if (state.sample?.sample !== number) return;
    if (!sending) saved = tally = state.sample.entries.tally;
    for (const { name, cells } of forms) fill(cells, tally[name] ?? "");
    const normal = state.sample.shown.normal_forms_pct,
      needed = protocol.min_tally_cells;
    const labels = (names) =>
      names.map((name) => state.lab.forms.find((form) => form.name === name).label.toLowerCase());
    fill(
      summary,
      h("p.big.tallied", total(), h("small", ` of ${needed} cells`)),
      meter(total() / needed, total() >= needed ? "good" : ""),
      total() > 0 &&
        normal.origin === "confirmed" &&
        h("p.notice", "The cells confirmed in stills stand until the tally has enough."),
      normal.origin === "entered" &&
        normal.number != null && [
          h("p.big", `${normal.number}%`, h("small", " normal")),
          h("p.small.dim", `95%: ${normal.interval}`),
        ],
      keyed.length > 0 && h("p.small", `Last: ${labels(keyed.slice(-1))}`),
      protocol.counted_normal.length > 0 &&
        h("p.small.dim", `Counted as normal: ${labels(protocol.counted_normal).join(", ")}.`),
    );
    redraw();
  }

  async function typeIn() {
    await sending;
    const seen = { "entries.tally": saved };
    const fields = state.lab.forms.map(({ name, label }) => ({ name, label, kind: "number" }));
    ask(
      "Cells by form, from a hand counter",
      fields,
      "Save",
      (counts) => {
        keyed.length = 0;
        return change(number, "entries", { entries: { tally: counts }, seen });
      },
      { values: tally },
    );
  }

  const clear = () =>
    dialog("Clear the tally?", h("p", `${total()} cells are in it.`), [
      { key: "Y", label: "Clear", primary: true, run: () => ((keyed.length = 0), set({})) },
    ]);

  return {
    element: h(
      ".split.tally",
      h(
        ".forms",
        forms.map(({ element }) => element),
      ),
      card(null, summary),
    ),
    update,
    actions: () => [
      ...forms.map(({ action }) => ({ ...action, label: null, help: action.label })),
      {
        key: "Backspace",
        label: "Undo",
        counts: true,
        disabled: !keyed.length,
        run: () => keyed.length && add(keyed.pop(), -1),
      },
      { key: "Delete", label: "Clear", disabled: !total(), run: clear },
      { key: "N", label: "Type numbers", run: typeIn },
      common.exam,
      common.finish,
    ],
  };
}

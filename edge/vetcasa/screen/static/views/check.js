// The daily check, on a reference clip or on beads, and its trend.

import { button } from "../lib/actions.js";
import { get, post } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { card, chip, fill, h, table } from "../lib/dom.js";
import { number, when } from "../lib/format.js";
import { bench, chamberField, objectiveChoices, operatorField, state } from "../lib/state.js";
import { trend } from "../parts/charts.js";
import { livePicture } from "../parts/live.js";

const outcome = ({ passed }) => (passed == null ? "incomplete" : passed ? "pass" : "fail");
const label = (name) => `${state.lab.quantities[name].label}, ${state.lab.quantities[name].unit}`;
const standing = ({ due, runs }) =>
  runs.at(-1)?.passed === false ? chip("failed", "bad") : due ? chip("due", "warn") : chip("passed", "good");

export async function checkView({ signal, redraw }) {
  let references = await get("checks", signal),
    chosen = 0,
    latest = null;
  const list = h(".stack"),
    detail = h(".stack"),
    live = livePicture(signal).element;
  const reference = () => references[chosen];
  const named = { name: "name", label: "Name", needed: true };

  async function send(what, values) {
    const answer = await post(`checks/${what}`, values);
    bench.keep({ operator: values.operator });
    references = await get("checks", signal);
    choose(
      Math.max(
        references.findIndex(({ name }) => name === values.name),
        0,
      ),
    );
    return answer;
  }

  function choose(at) {
    [chosen, latest] = [Math.max(0, Math.min(at, references.length - 1)), null];
    show();
  }

  async function check() {
    const count = async (values) => {
      latest = { ...(await send("run", { name: reference().name, ...values })), values };
      show();
    };
    // Beads take several fields, each counted with one key.
    if (latest && latest.passed == null) return count(latest.values);
    const objectives = { name: "objective", label: "Objective", options: objectiveChoices() };
    ask(
      `Check with ${reference().name}`,
      [operatorField, ...(reference().kind === "beads" ? [objectives] : [])],
      "Run",
      count,
      { values: bench.read(), order: [] },
    );
  }

  const addClip = () =>
    ask(
      "A stored field as the reference",
      [
        named,
        { name: "sample", label: "Sample", kind: "number", needed: true },
        { name: "field", label: "Field", kind: "number", needed: true },
        operatorField,
      ],
      "Add",
      (values) => send("clip", values),
      {
        values: { ...bench.read(), field: 1 },
        note: "Its values become the targets. It checks the analysis, and beads check the microscope too.",
      },
    );

  const addBeads = () =>
    ask(
      "Beads of known concentration",
      [
        named,
        { name: "m_per_ml", label: "Million/mL", kind: "number", needed: true },
        chamberField(),
        { name: "diameter_um", label: "Diameter, µm", kind: "number", needed: true },
        { name: "tolerance_pct", label: "Tolerance, %", kind: "number", needed: true },
        operatorField,
      ],
      "Add",
      (values) => send("beads", values),
      { values: { ...bench.read(), diameter_um: 4, tolerance_pct: 10 } },
    );

  const remove = () =>
    ask(
      `Remove ${reference().name}?`,
      [operatorField],
      "Remove",
      (values) => send("remove", { name: reference().name, ...values }),
      { values: bench.read() },
    );

  const takeBaseline = () =>
    ask(
      `New baseline for ${reference().name}?`,
      [operatorField],
      "Take it",
      (values) => send("baseline", { name: reference().name, ...values }),
      {
        values: bench.read(),
        note: "What the present model reads on this clip becomes the targets, and a new trend starts. Run the check first to record the shift.",
      },
    );

  function runCard(run) {
    return h(
      `section.card.run.${outcome(run)}`,
      h(
        ".spread",
        h("p.big.toned", { pass: "Passed", fail: "Failed", incomplete: "Counting" }[outcome(run)]),
        h("span.small.dim", `${when(run.at)} ${run.operator}`),
      ),
      run !== latest && run.passed && reference().due && h("p.notice", "That was not today. The check is due."),
      run.note && h("p.notice", run.note),
      run.readings.length > 0 &&
        table(
          [
            ["", ({ name }) => label(name)],
            ["Read", ({ value }) => number(value, 1), "number"],
            ["Allowed", ({ low, high }) => `${number(low, 1)} to ${number(high, 1)}`, "number"],
            ["", (reading) => run.passed != null && chip(outcome(reading))],
          ],
          run.readings,
        ),
    );
  }

  function charts(runs) {
    return (runs.at(-1)?.readings ?? []).map(({ name, low, high }) => {
      const points = runs.map(({ at, readings }) => {
        const reading = readings.find((other) => other.name === name);
        return { at, value: reading?.value, tone: reading ? outcome(reading) : "" };
      });
      return card(label(name), trend(label(name), points, [low, high]));
    });
  }

  function show() {
    fill(
      list,
      references.map((each, at) =>
        button(
          { label: h("span", each.name), pressed: at === chosen, run: () => choose(at) },
          standing(each),
        ),
      ),
    );
    const runs = reference()?.runs ?? [],
      last = latest ?? runs.at(-1);
    fill(
      detail,
      !reference()
        ? h(
            "p.empty",
            "Nothing to check against yet. Add a stored field as a reference clip, or beads of known concentration.",
          )
        : [
            reference().outdated &&
              !last?.note &&
              h("p.notice", "The model has changed since these targets were set. Take a new baseline."),
            last ? runCard(last) : h("p.empty", "Not run yet."),
            h(".report.trends", charts(runs)),
          ],
    );
    redraw();
  }

  return {
    name: "check",
    title: "Daily check",
    element: h(".split.check", detail, h(".stack", live, list)),
    shown: show,
    async refresh() {
      const { name } = reference() ?? {},
        now = await get("checks", signal);
      if (JSON.stringify(now) === JSON.stringify(references)) return;
      references = now;
      const at = references.findIndex((each) => each.name === name);
      if (at >= 0 && latest && latest.passed == null) chosen = at; // beads are being counted
      else choose(at);
      show();
    },
    actions: () => [
      {
        key: "Space",
        label: latest && latest.passed == null ? "Count field" : "Run",
        primary: true,
        disabled: !reference(),
        run: check,
      },
      ...(reference()?.outdated ? [{ key: "N", label: "New baseline", run: takeBaseline }] : []),
      { key: "C", label: "Add clip", apart: true, run: addClip },
      { key: "B", label: "Add beads", run: addBeads },
      { key: "Delete", label: "Remove", disabled: !reference(), run: remove },
      { key: "ArrowDown", help: "Next reference", run: () => choose(chosen + 1) },
      { key: "ArrowUp", help: "Reference before", run: () => choose(chosen - 1) },
    ],
  };
}

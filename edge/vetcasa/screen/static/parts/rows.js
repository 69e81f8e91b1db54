// A details form that follows the worklist. Each box shows what was typed into it, or else the
// value of the animal's row, or else what the form began with.

import { say } from "../lib/actions.js";
import { fill, h } from "../lib/dom.js";

const NAMES = ["animal", "ejaculate"];
const SHORTEST_TAG = 3;

const same = (one = "", other = "") => one.trim().toLowerCase() === other.trim().toLowerCase();

/** `rows()` gives those that wait, `begun(row)` the form's own values, and `changed()` hears of a new row. */
export function followRows({ form, set }, { rows, begun, changed = () => {} }) {
  const { animal, ejaculate } = form.controls;
  const typed = {},
    element = h("p.notice", { hidden: true });
  let row = null,
    leftProtocol = null,
    repeated = null;
  const labelOf = (name) => form.fields.find((field) => field.name === name).label.split(",")[0];

  /** As the station chooses: a row with this ejaculate, or else one with none; retests last. */
  function rowsMeant() {
    const retest = Number(typed.retest_of ?? begun(null).retest_of);
    const own = rows()
      .filter((each) => same(each.animal, animal.value) && (!retest || each.retest_of === retest))
      .sort((one, other) => Boolean(one.retest_of) - Boolean(other.retest_of));
    const having = (name) => own.filter((each) => same(each.ejaculate, name));
    const isOnlyOne = own.length === 1 && !(typed.ejaculate ?? begun(null).ejaculate)?.trim();
    return [...having(ejaculate.value), ...having(""), ...(isOnlyOne ? own : [])];
  }

  function show() {
    const own = row || !leftProtocol ? begun(row) : { ...begun(row), protocol: leftProtocol };
    set({ ...own, ...row, ...typed });
    showDifferences();
  }

  function showDifferences() {
    const differs = (name) =>
      !NAMES.includes(name) && name in typed && !same(typed[name].replace(",", "."), String(row[name]));
    const listed = Object.keys(row ?? {}).filter(differs);
    const told = listed.map((name) => `${labelOf(name)} ${row[name]}`).join(", ");
    fill(element, `The worklist has ${told}. What you entered stays.`).hidden = !told;
  }

  /** Whatever this replaces in a box is named. */
  function take(next) {
    if (JSON.stringify(next) === JSON.stringify(row)) return;
    const before = form.typed(),
      left = row;
    [row, leftProtocol] = [next, before.protocol];
    if (row) typed.animal = row.animal;
    show();
    const now = form.typed();
    const told = Object.keys(now)
      .filter((name) => !NAMES.includes(name) && before[name] !== now[name])
      .map((name) => (row ? `${labelOf(name)} ${now[name] || "none"}` : labelOf(name)))
      .join(", ");
    if (told) say(row ? `From the worklist: ${told}.` : `Taken out, as from ${left.animal}'s row: ${told}.`);
    changed();
  }

  function settle() {
    if (typed.ejaculate === "" && row?.ejaculate) choose(row); // a row is known by both its names
    // The ejaculate's own barcode may be scanned in place of the animal's.
    const listed = rows().filter((each) => each.ejaculate && same(each.ejaculate, animal.value));
    if (listed.length === 1 && !rows().some((each) => same(each.animal, animal.value))) choose(listed[0]);
    else if (row && !same(row.animal, animal.value)) (take(null), settle());
    else take(rowsMeant().find(({ id }) => id === row?.id) ?? rowsMeant()[0] ?? null);
  }

  function choose(chosen) {
    if (chosen.ejaculate) delete typed.ejaculate;
    take(chosen);
    typed.animal = chosen.animal;
    show();
  }

  for (const [name, control] of Object.entries(form.controls)) {
    let atFocus;
    control.addEventListener("focus", () => (atFocus = typed[name]));
    for (const event of ["input", "change"])
      control.addEventListener(event, () => {
        typed[name] = control.value;
        showDifferences();
        if (control === animal && row && !same(row.animal, animal.value)) take(null);
      });
    // A tag that is scanned twice lands in the next box. Entered there again, it is meant.
    const refuseRepeat = (event) => {
      const text = control.value;
      const isTag = control !== animal && text.length >= SHORTEST_TAG && same(text, animal.value);
      if (!isTag || text === repeated || typed[name] === atFocus) return;
      event.stopImmediatePropagation();
      repeated = text;
      if (atFocus === undefined) delete typed[name];
      else typed[name] = atFocus;
      show();
      control.select();
      say(`${text} is the animal, and was not taken as the ${labelOf(name).toLowerCase()}.`, "warn");
    };
    control.addEventListener("entered", refuseRepeat, { capture: true });
    if (NAMES.includes(name))
      for (const event of ["entered", "focusout"]) control.addEventListener(event, settle, { capture: true });
  }

  return {
    element,
    typed,
    show,
    choose,
    /** Call it before reading the form: a tap on a button leaves no box. */
    settle,
    get row() {
      return row;
    },
  };
}

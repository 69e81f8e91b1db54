// What the pages of protocols, species and chambers share: a list, and an editor for each row.

import { say } from "../../lib/actions.js";
import { post } from "../../lib/api.js";
import { ask, dialog } from "../../lib/dialog.js";
import { fill, h, rowKeys, table } from "../../lib/dom.js";
import { InputForm } from "../../lib/form.js";
import { bench, go, operatorField } from "../../lib/state.js";

export const numeric = (name, label, needed = false) => ({ name, label, kind: "number", needed });

/** {a: {b: 1}} as {"a.b": 1}. */
export const flat = (values, path = "") =>
  Object.assign(
    {},
    ...Object.entries(values).map(([key, value]) =>
      value && typeof value === "object" ? flat(value, `${path}${key}.`) : { [path + key]: value },
    ),
  );

function nested(values) {
  const root = {};
  for (const [name, value] of Object.entries(values)) {
    const keys = name.split("."),
      last = keys.pop();
    keys.reduce((table, key) => (table[key] ??= {}), root)[last] = value;
  }
  return root;
}

/** Record a change of the set-up, and show the page afresh. */
export async function record(path, values) {
  await post(`setup/${path}`, values);
  bench.keep({ operator: values.operator });
  go(location.hash.slice(1));
  say("Saved, and recorded.");
}

/**
 * `profiles()` lists them. `sections(profile)` gives [heading, fields, columns] for the editor. `opened` and `closed` turn a
 * profile into the editor's values and back. A setting that has no field is kept.
 * `placeOf(field, values)` gives the editor's name for a field that the analyzer refuses.
 */
export function profilePage({
  kind,
  profiles,
  columns,
  sections,
  opened = (profile) => profile,
  closed = (values) => values,
  placeOf = (field) => field,
  more = () => [],
}) {
  function edit(profile) {
    const parts = [
      [
        null,
        [
          { name: "name", label: "Name: a new one makes a copy", needed: true, width: "double" },
          operatorField,
        ],
        "three",
      ],
      ...sections(profile),
    ];
    const fields = parts.flatMap(([, some]) => some);
    const form = new InputForm(fields).set({
      ...flat(opened(profile)),
      operator: bench.read().operator,
    });
    const kept = Object.fromEntries(
      Object.entries(profile).filter(([key]) => !fields.some(({ name }) => name.split(".")[0] === key)),
    );
    const save = ({ operator, ...values }) =>
      record(kind, { operator, seen: profile, profile: { ...kept, ...closed(nested(values)) } }).catch((error) => {
        throw Object.assign(error, { field: error.field && placeOf(error.field, values) });
      });
    const body = parts.map(([heading, some, grid]) => [
      heading && h("h2", heading),
      form.grid(
        some.map(({ name }) => name),
        grid,
      ),
    ]);
    dialog(
      `Edit ${kind}`,
      body,
      [
        {
          key: "F7",
          label: "Remove the lab's version",
          run: () =>
            ask(
              `Remove the lab's ${kind} ${profile.name}?`,
              [operatorField],
              "Remove",
              (values) => record("remove", { kind, name: profile.name, ...values }),
              { values: form.typed(), note: "A built-in one of that name takes its place. Stored samples keep theirs." },
            ),
        },
        { key: "Ctrl+Enter", label: "Save", primary: true, run: () => form.send(save) },
      ],
      { wide: true, careful: true },
    );
  }

  const list = h(".card.rows");
  let listed;
  function refresh() {
    if (listed === (listed = JSON.stringify(profiles()))) return;
    fill(list, table([["Name", ({ name }) => name, "text"], ...columns], profiles(), edit));
  }

  return {
    shown: refresh,
    refresh,
    element: h(
      ".stack.filling",
      list,
      h("p.small.dim", "Choose a row to change it, or to copy it under a new name."),
    ),
    actions: () => [...more(), ...rowKeys(list)],
  };
}

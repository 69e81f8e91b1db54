// Forms from lists of fields: {name, label, kind, options, placeholder, needed, width}.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { parseNumber } from "./format.js";

function control({ name, kind, options, placeholder }) {
  if (options) {
    const choices = options.map((option) => (Array.isArray(option) ? option : [option, option]));
    return h(
      "select",
      { name },
      choices.map(([value, label]) => h("option", { value }, label)),
    );
  }
  const type = ["checkbox", "date", "datetime-local"].includes(kind) ? kind : "text";
  const inputmode = kind === "number" && "decimal";
  return h("input", {
    name,
    type,
    placeholder,
    inputmode,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
}

export class InputForm {
  /** Enter goes on through the fields named in `order`, and calls `submit` after the last. */
  constructor(fields, { submit, order = fields.map(({ name }) => name) } = {}) {
    this.fields = fields;
    this.controls = Object.fromEntries(fields.map((field) => [field.name, control(field)]));
    for (const [name, element] of Object.entries(this.controls)) {
      element.addEventListener("input", () => element.removeAttribute("aria-invalid"));
      element.addEventListener("entered", () => {
        const next = order.includes(name) && this.controls[order[order.indexOf(name) + 1]];
        if (next) (next.focus(), next.select?.());
        else submit?.();
      });
    }
  }

  /** The named fields, or all of them, in a grid. */
  grid(names = Object.keys(this.controls), columns = "") {
    const labelled = (name) => {
      const { label, width = "" } = this.fields.find((field) => field.name === name);
      return h(`label.${width}`, h("span", label), this.controls[name]);
    };
    return h(`.fields.${columns}`, names.map(labelled));
  }

  set(values) {
    for (const [name, element] of Object.entries(this.controls)) {
      const value = values[name] ?? "";
      element.removeAttribute("aria-invalid");
      if (element.type === "checkbox") element.checked = Boolean(value);
      else if (!element.options) element.value = value;
      else if (value === "") element.selectedIndex = 0;
      else {
        // A choice that is not offered is shown, and refused by name, rather than swapped for another.
        if (![...element.options].some((option) => option.value === value)) element.add(new Option(value));
        element.value = value;
      }
    }
    return this;
  }

  /** What is in each field, unchecked. */
  typed() {
    const entries = Object.entries(this.controls);
    return Object.fromEntries(
      entries.map(([name, { type, checked, value }]) => [name, type === "checkbox" ? checked : value]),
    );
  }

  /** The values, without those left empty. */
  read() {
    const typed = this.typed(),
      values = {};
    for (const { name, kind, needed } of this.fields) {
      let value = typed[name];
      try {
        if (kind === "number") value = parseNumber(value);
      } catch (error) {
        throw new Refusal(error.message, name);
      }
      if (value != null && String(value).trim() !== "") values[name] = value;
      else if (needed) throw new Refusal("this is needed", name);
    }
    return values;
  }

  /** Hand the values to `use`. A refusal that names a field puts the cursor there. */
  async send(use) {
    try {
      return await use(this.read());
    } catch (error) {
      const field = this.fields.find(({ name }) => `.${error.field}`.endsWith(`.${name}`));
      if (!field) throw error;
      const element = this.controls[field.name];
      element.closest("details")?.setAttribute("open", "");
      element.setAttribute("aria-invalid", true);
      element.focus();
      element.select?.();
      throw new Refusal(`${field.label}: ${error.cause}`);
    }
  }
}

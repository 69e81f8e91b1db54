// Questions that need an answer before anything else. While one is open, only its keys work.

import { button, run, say } from "./actions.js";
import { fetchFile } from "./api.js";
import { h } from "./dom.js";
import { InputForm } from "./form.js";

let open = null;

export const dialogActions = () => open?.actions;

export function closeDialog() {
  const closing = open;
  open = null;
  closing?.element.close();
  closing?.element.remove();
  closing?.closed?.();
}

/**
 * Each action closes the dialog when it succeeds, unless it `stays`. Returns them as they are bound.
 * One that is `careful` does not drop what was typed at the first Esc.
 */
export function dialog(title, body, choices = [], { wide, closed, careful } = {}) {
  closeDialog();
  say("");
  const closing = (action) => async () => {
    await action.run();
    if (!action.stays && open?.element === element) closeDialog();
  };
  let isEdited = false;
  const back = {
    key: "Escape",
    label: choices.length ? "Back" : "Close",
    run() {
      if (!isEdited) return;
      isEdited = false;
      throw new Error("Your changes are not saved. Go back once more to drop them.");
    },
  };
  const actions = [back, ...choices].map((action) => ({ ...action, run: closing(action) }));
  const element = h(
    `dialog.${wide ? "wide" : ""}`,
    { tabindex: -1, "aria-label": title, oncancel: closeDialog, oninput: () => (isEdited = careful) },
    h("h2", title),
    h(".stack", body),
    h(
      ".row",
      actions.filter(({ label }) => label).map((action) => button(action)),
    ),
  );
  open = { element, actions, closed };
  document.body.append(element);
  element.showModal();
  const first = element.querySelector("input, select") ?? element;
  first.focus();
  first.select?.();
  return actions;
}

/** A dialog with a form, whose values go to `use`. */
export function ask(title, fields, label, use, { values = {}, note, order } = {}) {
  const form = new InputForm(fields, { order, submit: () => run(open.actions.at(-1)) }).set(values);
  const body = [note && h("p.dim", note), form.grid()];
  dialog(title, body, [{ key: "Ctrl+Enter", label, primary: true, run: () => form.send(use) }]);
}

export const askReason = (title, label, use, note) =>
  ask(
    title,
    [{ name: "reason", label: "Reason", needed: true, width: "whole" }],
    label,
    ({ reason }) => use(reason),
    { note },
  );

/** A PDF within the page, since a kiosk has no way back from another tab. */
export async function showPdf(title, path) {
  const file = await fetchFile(path);
  if (!navigator.pdfViewerEnabled) return (file.save(), file.forget());
  const frame = h("iframe", { title, src: `${file.url}#toolbar=0&view=FitH`, tabindex: -1 });
  const choices = [
    ...Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: 4, PageUp: -4 }).map(([key, lines]) => ({
      key,
      stays: true,
      repeats: true,
      run: () => frame.parentElement.scrollBy(0, (lines * innerHeight) / 8),
    })),
    { key: "S", label: "Save", run: file.save },
    { key: "P", label: "Print", primary: true, stays: true, run: () => frame.contentWindow.print() },
  ];
  dialog(title, frame, choices, { wide: true, closed: file.forget });
}

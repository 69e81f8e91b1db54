// The frame: which view is shown, with its tabs, buttons and keys.
//
// A view is a function of {signal, redraw, handed, ...} that gives {element, title, and
// optionally actions(), tabs(), update(), shown(), refresh(), scanned(text)}. `signal` aborts when it is
// left. `update` follows the open sample, and `refresh` all else that another client or midnight changes.

import { button, run, say } from "./lib/actions.js";
import { isOnAnalyzer } from "./lib/api.js";
import { closeDialog, dialog, dialogActions } from "./lib/dialog.js";
import { facts, fill, h, svg } from "./lib/dom.js";
import { offerKeypad } from "./lib/keypad.js";
import { keyName, listen } from "./lib/keys.js";
import { follow, go, refreshLab, state } from "./lib/state.js";
import { checkView } from "./views/check.js";
import { entryView } from "./views/entry.js";
import { historyView } from "./views/history.js";
import { sampleView } from "./views/sample.js";
import { setupView } from "./views/setup.js";
import { storedView } from "./views/stored.js";
import { trendView } from "./views/trend.js";

const SECTIONS = [
  [
    "sample",
    "Sample",
    "F2",
    "M9 3h6M10 3v6l-5 10a1.4 1.4 0 0 0 1.3 2h11.4a1.4 1.4 0 0 0 1.3-2L14 9V3M7.5 15h9",
  ],
  ["history", "History", "F3", "M4 6h16M4 12h16M4 18h10"],
  ["check", "Check", "F4", "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M8 12.5l3 3 5-6.5"],
  [
    "setup",
    "Set-up",
    "F8",
    "M4 7h9M17 7h3M4 17h3M11 17h9M13 7a2 2 0 1 0 4 0 2 2 0 0 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 0 0-4 0",
  ],
];
const VIEWS = {
  history: historyView,
  record: storedView,
  trend: trendView,
  check: checkView,
  setup: setupView,
};
/** Handed to the result of the sample that has just left the bench. A discarded one has none. */
const CLOSED = Symbol();
const $ = (id) => document.getElementById(id);

let view = null,
  leaving = new AbortController(),
  place = {};
const drawn = new Map();

const everywhere = [
  ...SECTIONS.map(([name, help, key]) => ({ key, help, run: () => go(`/${name}`) })),
  { key: "F1", help: "These keys", run: showKeys },
  { key: "Escape", help: "Leave a text box", run: () => $("view").focus() },
];

function viewActions() {
  const tabs = (view?.tabs?.() ?? []).map(({ key, label, path }) => ({
    key,
    help: label,
    run: () => go(path),
  }));
  return [...(view?.actions?.() ?? []), ...tabs, ...everywhere].filter(Boolean);
}

function showKeys() {
  const listed = viewActions().filter(
    ({ key }, at, all) => key && all.findIndex((other) => other.key === key) === at,
  );
  const rows = listed
    .filter(({ label, help }) => label ?? help)
    .map(({ key, label, help }) => [h("kbd", keyName(key)), help ?? label]);
  dialog(
    "Keys",
    h(
      ".keys",
      rows.map((row) => facts([row])),
    ),
    [],
    { wide: true },
  );
}

/** A button that is replaced under a finger loses the tap, so only what has changed is drawn. */
function draw(id, content, render) {
  const text = JSON.stringify(content);
  if (drawn.get(id) !== text) fill($(id), render(content));
  drawn.set(id, text);
}

function redraw() {
  const section = { record: "history", trend: "history" }[place.section] ?? place.section;
  draw("rail", section, () => [
    SECTIONS.map(([name, label, key, icon]) =>
      h(
        "a",
        { href: `#/${name}`, "aria-current": name === section ? "page" : null },
        svg("svg", { viewBox: "0 0 24 24" }, svg("path", { d: icon })),
        label,
        h("kbd", key),
      ),
    ),
    button({ key: "F1", label: "Keys", run: showKeys }),
  ]);
  const problems = state.connected
    ? state.status.problems
    : ["The analyzer does not answer. Nothing is lost; this page will carry on when it is back."];
  const inbox = state.connected && state.status.inbox;
  const done = inbox?.frames ? `, ${Math.round((100 * inbox.frames_done) / inbox.frames)}%` : "";
  const work = inbox ? `Inbox: analysing ${inbox.name}${done}; ${inbox.waiting} more to come` : "";
  draw("problems", [problems, work], () => [
    ...problems.map((problem) => h("p", problem)),
    ...(work ? [h("p", work)] : []),
  ]);
  draw("title", view?.title ?? "", (title) => title);
  draw("tabs", view?.tabs?.() ?? [], (tabs) =>
    tabs.map(({ key, label, path, current }) =>
      h("a", { href: `#${path}`, "aria-current": current ? "page" : null }, label, h("kbd", key)),
    ),
  );
  const buttons = () => viewActions().filter(({ label }) => label);
  draw("actions", buttons(), (actions) =>
    actions.map((action, at) => button({ ...action, run: () => buttons()[at].run() })),
  );
}

async function show(handed) {
  const [section = "sample", ...parts] = location.hash.split("/").slice(1);
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  closeDialog();
  view = null;
  place = {
    section: section in VIEWS ? section : "sample",
    sample: state.sample?.sample,
    follows: handed === CLOSED,
    stamp: state.stamp,
  };
  delete document.body.dataset.view;
  const open = VIEWS[section] ?? (state.sample ? sampleView : entryView);
  let opened;
  try {
    if (open !== sampleView) await refreshLab();
    opened = await open({ signal, redraw, handed, parts: parts.map(decodeURIComponent) });
  } catch (error) {
    if (handed === CLOSED && !signal.aborted) return replace("/sample");
    opened = { name: "failed", element: h("p.empty", error.message) };
  }
  if (signal.aborted) return;
  view = opened;
  fill($("view"), view.element).scrollTop = 0;
  $("view").focus();
  view.update?.();
  view.shown?.();
  redraw();
  document.body.dataset.view = view.name;
  catchUp();
}

async function catchUp() {
  const [shown, here] = [view, place];
  if (!shown?.refresh || !state.connected || here.stamp === state.stamp || here.isCatchingUp) return;
  Object.assign(here, { stamp: state.stamp, isCatchingUp: true });
  try {
    await refreshLab();
    if (view === shown) await shown.refresh();
  } catch {
    here.stamp = null; // so the next news tries again
    return;
  } finally {
    here.isCatchingUp = false;
  }
  catchUp();
}

function replace(path, handed) {
  history.replaceState(null, "", `#${path}`);
  show(handed);
}

follow(() => {
  // The serial host may start, finish or discard a sample at any time.
  const was = place.sample,
    now = state.sample?.sample;
  if (place.section === "sample" && was && !now) replace(`/record/${was}`, CLOSED);
  else if ((place.section === "sample" || place.follows) && was !== now) replace("/sample");
  else if (state.connected && (!place.section || view?.name === "failed")) show();
  else view?.update?.();
  redraw();
  catchUp();
});

if (isOnAnalyzer) offerKeypad();
addEventListener("hashchange", () => state.status && show());
addEventListener("moved", ({ detail }) => state.status && show(detail));
listen({
  actions: () => dialogActions() ?? viewActions(),
  run,
  scanned(text) {
    if (view?.scanned && text && !dialogActions()) run({ run: () => view.scanned(text) });
    else say("That looked like a barcode, so it was not taken as keys.", "warn");
  },
});

// Colour stills into the open sample, and their cells to confirm, the most doubtful first.

import { button, say } from "../lib/actions.js";
import { get } from "../lib/api.js";
import { ask, dialog } from "../lib/dialog.js";
import { chip, fill, h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { go, refreshLab, state } from "../lib/state.js";
import { Labelling } from "../parts/labelling.js";
import { livePicture } from "../parts/live.js";
import { notice } from "../parts/report.js";

const PAGE = 12;
/** A page must have been on view this long before it can be accepted whole. */
const LOOK_MS = 700;
const MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -4, ArrowDown: 4 };

export async function stillsStep({ signal, redraw, number, parts, common }) {
  await refreshLab();
  const { assays, objectives } = state.lab;
  const assay = assays.find((name) => name === parts[1]) ?? state.sample.assays.at(-1)?.name ?? assays[0];
  const path = `assays/${assay}`,
    element = h(".filling");
  const work = new Labelling(number, path, await get(`samples/${number}/${path}`, signal), show);
  let filming = null,
    viewing = {};
  common.settled = () => work.queue;
  const page = () => work.cells.slice(work.at - (work.at % PAGE)).slice(0, PAGE);
  const label = (cell) =>
    work.gallery.choices.find(({ name }) => name === (work.given(cell) ?? cell.label))?.label ?? "Not sorted";
  const crop = (cell, whole) =>
    h("img", { alt: label(cell), src: `/api/samples/${number}/${path}/crops/${cell.id}?whole=${whole}` });

  function move(to) {
    work.move(to);
    show();
  }

  function confirm(name) {
    if (work.isDone) return say("Every cell is confirmed. To change one, choose it first.", "warn");
    return work.confirm([work.cells[work.at]], name);
  }

  function acceptPage() {
    const open = page().filter((cell) => !work.given(cell));
    if (!open.length) return (work.toNextOpen(work.at), show());
    if (!(performance.now() - viewing.since > LOOK_MS))
      return say("This page has only just come up, and is not accepted. Look at it first.", "warn");
    return work.confirm(open);
  }

  /** Note when the pictures of a new page are all there. */
  function watchPage() {
    const ids = filming ? "" : String(page().map(({ id }) => id));
    if (ids === viewing.ids) return;
    const watched = (viewing = { ids });
    const pictures = [...element.querySelectorAll(".crops img")].map((picture) => picture.decode());
    Promise.allSettled(pictures).then(() => (watched.since = performance.now()));
  }

  function capture() {
    const take = ({ stain, objective }) => work.stills("capture", { stain, objective });
    if (work.gallery.stills.length) return take(work.gallery);
    // Stills are seldom taken with the objective for motility, and every size rests on its scale.
    const names = Object.keys(objectives),
      options = names.length === 1 ? names : [["", "Choose"], ...names];
    const fields = [
      { name: "objective", label: "Objective", options, needed: true },
      { name: "stain", label: "Stain" },
    ];
    ask(`First still for ${assay}`, fields, "Capture", take, {
      note: "Later stills keep the same objective and stain.",
    });
  }

  function showCamera(on) {
    filming?.stop.abort();
    const stop = new AbortController();
    filming = on ? { stop, live: livePicture(AbortSignal.any([signal, stop.signal])) } : null;
    if (!on) work.toNextOpen(0);
    show();
  }

  function lastStill() {
    const still = work.gallery.stills.at(-1);
    dialog(
      `Still ${still}`,
      h("img.still", {
        alt: "The still, with its cells outlined",
        src: `/api/samples/${number}/${path}/stills/${still}`,
      }),
      [{ key: "D", label: "Discard it", run: () => work.stills("discard", { still }) }],
      { wide: true },
    );
  }

  function summary() {
    const { gallery } = work,
      unsaved = gallery.cells.filter(work.isUnsaved).length;
    const value = ({ label, text, origin }) =>
      h(
        ".spread.small",
        h("span.dim", label),
        h("span", ["proposed", "entered"].includes(origin) && chip(origin, "warn"), " ", h("b", text)),
      );
    return h(
      "section.card.summary",
      h(
        "h2",
        `${words(assay)}: ${count(gallery.cells.length, "cell")} in ${count(gallery.stills.length, "still")}`,
      ),
      unsaved > 0 && !state.connected && h("p.small.bad.toned", `${count(unsaved, "label")} not saved yet. Keep this page open`),
      gallery.waiting > 0 && h("p.small.warn.toned", `${gallery.waiting} to confirm before it is reported`),
      gallery.cells.length > 0 &&
        gallery.cells.every(({ confirmed }) => confirmed) &&
        h("p.small.good.toned", "Every cell is confirmed"),
      gallery.shown.map(value),
      gallery.warnings.map(notice),
      assay === "heads" &&
        gallery.cells.length > 0 &&
        h(
          "p.small.dim",
          "Normal forms are reported once every cell has a whole-cell form, such as 0 for normal.",
        ),
    );
  }

  const choices = () =>
    work.gallery.choices.map(({ name, label, key }) => ({
      key: key.toUpperCase(),
      label,
      counts: true,
      run: () => confirm(name),
    }));

  function show() {
    if (signal.aborted) return;
    if (!filming && !work.cells.length) return showCamera(true);
    const scrolled = element.querySelector(".choices")?.scrollTop;
    const tile = (cell) => {
      const isSaved = cell.confirmed && !work.isUnsaved(cell);
      return h(
        `figure.${isSaved ? "confirmed" : ""}`,
        {
          "aria-selected": !work.isDone && cell === work.cells[work.at],
          onclick: () => move(work.cells.indexOf(cell)),
        },
        crop(cell, false),
        h("figcaption", isSaved ? "✓ " : work.isUnsaved(cell) && "… ", label(cell)),
      );
    };
    const kinds = assays.map((name) =>
      button({ label: words(name), pressed: name === assay, run: () => go(`/sample/stills/${name}`) }),
    );
    fill(
      element,
      filming
        ? h(".split", filming.live.element, h(".stack", h(".assays", kinds), summary()))
        : h(
            ".split.gallery",
            h(".crops", page().map(tile)),
            h(".stack", crop(work.cells[work.at], true), summary()),
            h(
              ".choices",
              choices().map((choice) => button(choice)),
            ),
          ),
    );
    element.querySelector(".choices")?.scrollTo(0, scrolled);
    watchPage();
    redraw();
  }

  const nextAssay = {
    key: "A",
    help: "Next assay",
    run: () => go(`/sample/stills/${assays[(assays.indexOf(assay) + 1) % assays.length]}`),
  };
  const cameraActions = () => [
    { key: "Space", label: "Capture still", primary: true, run: capture },
    filming.live.zoomAction(redraw),
    { key: "L", label: "Last still", disabled: !work.gallery.stills.length, run: lastStill },
    {
      key: "G",
      label: "Gallery",
      apart: true,
      disabled: !work.cells.length,
      run: () => showCamera(false),
    },
    { ...common.finish, apart: false },
    nextAssay,
  ];
  const galleryActions = () => [
    ...choices().map((choice) => ({ ...choice, label: null, help: choice.label })),
    {
      key: "Enter",
      label: "Accept",
      help: "Accept this proposal",
      counts: true,
      run: () => confirm(),
    },
    { key: "Ctrl+Enter", label: "Accept page", primary: work.gallery.waiting > 0, run: acceptPage },
    { key: "Backspace", label: "Undo", counts: true, disabled: !work.canUndo, run: () => work.undo() },
    { key: "PageUp", label: "‹", help: "Page before", run: () => move(work.at - PAGE) },
    {
      key: "PageDown",
      label: `${Math.floor(work.at / PAGE) + 1} of ${Math.ceil(work.cells.length / PAGE)} ›`,
      help: "Next page",
      run: () => move(work.at + PAGE),
    },
    { key: "G", label: "Camera", apart: true, primary: !work.gallery.waiting, run: () => showCamera(true) },
    { key: "Space", run: () => showCamera(true) },
    nextAssay,
    ...Object.entries(MOVES).map(([key, step]) => ({
      key,
      help: "Another cell",
      repeats: true,
      run: () => move(work.at + step),
    })),
  ];

  return {
    element,
    shown: show,
    update: () => state.connected || show(),
    actions: () => (filming ? cameraActions() : galleryActions()),
  };
}

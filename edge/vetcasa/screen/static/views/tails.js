// Droplets and tail defects: a random few cells as loops, whose answers correct the whole sample.

import { button, say } from "../lib/actions.js";
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { change, go, state } from "../lib/state.js";
import { tailsCard } from "../parts/report.js";

const FRAME_MS = 90;
/** A page must have been on view this long before it can be accepted. */
const LOOK_MS = 1500;
const MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -4, ArrowDown: 4 };

export async function tailsStep({ signal, redraw, number, common }) {
  const element = h(".filling"),
    chosen = h("canvas.chosen", { width: 480, height: 480 }),
    path = `samples/${number}/tails`;
  const forms = () => state.sample.result?.forms;
  /** What the cells that are asked about depend on. */
  const basis = () => JSON.stringify([forms()?.cells, forms()?.answers]);
  let page = { cells: [], choices: [] },
    before = null,
    at = 0,
    loadedFor = null;

  async function load(evenIfEnough) {
    const mine = (loadedFor = basis());
    let next = { cells: [], choices: [] };
    try {
      if (evenIfEnough || forms()?.answers_wanted > 0) next = await get(path, signal);
      if (next.cells.length) {
        const cells = next.cells.map(({ field, track }) => `${field}-${track}`);
        const answer = await fetch(`/api/${path}/loops?cells=${cells}`, { signal });
        if (!answer.ok) throw new Error((await answer.json()).message);
        next.sheet = await createImageBitmap(await answer.blob());
        const side = next.sheet.height / cells.length;
        for (const cell of next.cells)
          Object.assign(cell, { form: cell.proposed, canvas: h("canvas", { width: side, height: side }) });
      }
    } catch (error) {
      next = { cells: [], choices: [], problem: error.message };
    }
    if (mine === loadedFor) open(next);
  }

  function open(next) {
    [page, at] = [next, 0];
    page.since = performance.now();
    show();
    play();
  }

  function play() {
    const frame = Math.floor(performance.now() / FRAME_MS) % page.loop_frames;
    page.cells.forEach(({ canvas }, row) => {
      const side = canvas.width,
        pen = canvas.getContext("2d");
      pen.drawImage(page.sheet, frame * side, row * side, side, side, 0, 0, side, side);
      // Marks at the edges point to the head, and hide none of the cell.
      pen.fillStyle = "#fc3";
      for (const edge of [0, side - 8]) (pen.fillRect(side / 2 - 1, edge, 2, 8), pen.fillRect(edge, side / 2 - 1, 8, 2));
      if (row === at) chosen.getContext("2d").drawImage(canvas, 0, 0, chosen.width, chosen.height);
    });
  }
  const timer = setInterval(play, FRAME_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  function move(to) {
    at = Math.max(0, Math.min(to, page.cells.length - 1));
    show();
  }

  async function accept() {
    if (performance.now() - page.since < LOOK_MS)
      return say("This page has only just come up, and is not accepted. Look at it first.", "warn");
    const sent = page;
    await change(number, "tails", { answers: sent.cells.map(({ field, track, form }) => [field, track, form]) });
    before = sent;
    await load();
  }

  const choices = () =>
    page.choices.map(({ name, label, key }) => ({
      key: key.toUpperCase(),
      label,
      counts: true,
      run: () => ((page.cells[at].form = name), move(at + 1)),
    }));

  function progress() {
    const { answers, answers_wanted } = forms();
    return h(
      "section.card.summary",
      h("h2", `${answers} looked at`, answers_wanted > 0 && `, ${answers_wanted} to go`),
      h("p.small.dim", "Judge the cell whose head stays in the middle. Correct any that is wrong."),
    );
  }

  function show() {
    if (signal.aborted) return;
    const tile = (cell, place) =>
      h(
        `figure.${cell.form === cell.proposed ? "" : "confirmed"}`,
        { "aria-selected": place === at, onclick: () => move(place) },
        cell.canvas,
        h("figcaption", page.choices.find(({ name }) => name === cell.form).label),
      );
    const card = tailsCard(state.sample);
    fill(
      element,
      page.cells.length
        ? h(
            ".split.gallery",
            h(".crops", page.cells.map(tile)),
            h(".stack", chosen, progress()),
            h(
              ".choices",
              choices().map((choice) => button(choice)),
            ),
          )
        : h(
            ".stack",
            page.problem && h("p.notice", `The cells cannot be shown, so tally them by eye. ${page.problem}`),
            card || h("p.empty", "Capture a field first."),
          ),
    );
    redraw();
  }

  const back = () => ({ key: "Backspace", label: "Page before", disabled: !before || before === page, run: () => open(before) });
  const asking = () => [
    ...choices().map((choice) => ({ ...choice, label: null, help: choice.label })),
    { key: "Enter", label: "These are right", primary: true, run: accept },
    back(),
    common.finish,
    ...Object.entries(MOVES).map(([key, step]) => ({ key, help: "Another cell", repeats: true, run: () => move(at + step) })),
  ];
  const resting = () => [
    { key: "M", label: "More cells", disabled: !forms() || Boolean(forms().reason), run: () => load(true) },
    back(),
    { key: "T", help: "Tally", run: () => go("/sample/tally") },
    { ...common.finish, primary: true },
  ];

  await load();
  return {
    element,
    update: () => (state.sample?.sample === number && basis() !== loadedFor ? load() : undefined),
    actions: () => (page.cells.length ? asking() : resting()),
  };
}

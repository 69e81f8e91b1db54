// An assay's cells, the cursor among them, and the labels that are on their way to the analyzer.

import { get, insist } from "../lib/api.js";
import { change } from "../lib/state.js";

export class Labelling {
  /** The place of the chosen cell. It is `isDone` when no cell is chosen, as none is left to confirm. */
  at = 0;
  isDone = false;
  queue = Promise.resolve();
  #unsaved = [];
  #undoable = [];

  constructor(sample, path, gallery, changed) {
    Object.assign(this, { sample, path, gallery, changed });
    this.toNextOpen(0);
  }

  get cells() {
    return this.gallery.cells;
  }

  get canUndo() {
    return this.#undoable.length > 0;
  }

  isUnsaved = (cell) => this.#unsaved.some((labels) => cell.id in labels);

  /** The operator's label, saved or not, or null for a cell that has only a proposal. */
  given(cell) {
    const labels = this.#unsaved.findLast((each) => cell.id in each);
    return labels ? labels[cell.id] : cell.confirmed ? cell.label : null;
  }

  move(to) {
    [this.at, this.isDone] = [Math.max(0, Math.min(to, this.cells.length - 1)), false];
  }

  /** The cursor never comes to a confirmed cell by itself, so that no key overwrites one unasked. */
  toNextOpen(from) {
    const open = this.cells.flatMap((cell, at) => (this.given(cell) ? [] : [at]));
    this.move(open.find((at) => at >= from) ?? open[0] ?? this.at);
    this.isDone = !open.length;
  }

  /** Label the cells, or with no `name` accept their proposals. */
  confirm(cells, name) {
    const pairs = cells.map((cell) => [cell.id, name ?? this.given(cell) ?? cell.label]);
    const labels = Object.fromEntries(pairs.filter(([, label]) => label));
    if (!Object.keys(labels).length) throw new Error("Nothing is proposed for this cell. Give it a key.");
    const [seen, sent] = this.#save(labels);
    this.#undoable.push(seen);
    this.toNextOpen(this.cells.indexOf(cells.at(-1)) + 1);
    this.changed();
    return sent;
  }

  undo() {
    const labels = this.#undoable.pop(),
      [, sent] = this.#save(labels);
    this.move(this.cells.findIndex(({ id }) => id in labels));
    this.changed();
    return sent;
  }

  /** Add or discard a still. */
  stills(what, body) {
    return this.#inTurn(async () => {
      this.#take(await change(this.sample, `${this.path}/${what}`, body));
      if (what === "discard") this.#undoable = [];
      this.changed();
    });
  }

  #save(labels) {
    const cells = this.cells.filter(({ id }) => id in labels);
    const seen = Object.fromEntries(cells.map((cell) => [cell.id, this.given(cell)]));
    this.#unsaved.push(labels);
    const sent = this.#inTurn(async () => {
      try {
        this.#take(await insist(() => change(this.sample, `${this.path}/confirm`, { labels, seen })));
      } catch (error) {
        this.#undoable = [];
        this.#take(await get(`samples/${this.sample}/${this.path}`));
        throw error;
      } finally {
        this.#unsaved.shift();
        this.changed();
      }
    });
    return [seen, sent];
  }

  /** A new still sorts its cells in among the others. The cursor stays with its own. */
  #take(gallery) {
    const chosen = this.cells[this.at]?.id;
    this.gallery = gallery;
    this.at = Math.max(this.cells.findIndex(({ id }) => id === chosen), 0);
  }

  /** In the order keyed, however fast. */
  #inTurn(step) {
    const done = this.queue.then(step);
    this.queue = done.catch(() => {});
    return done;
  }
}

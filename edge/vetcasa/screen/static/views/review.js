// Each field under its tracks: look at a cell, correct it, or drop the field.

import { button, run, say } from "../lib/actions.js";
import { download, get, query } from "../lib/api.js";
import { askReason, dialog } from "../lib/dialog.js";
import { card, facts, fill, h } from "../lib/dom.js";
import { count, minutes, number as shown } from "../lib/format.js";
import { change } from "../lib/state.js";
import { fetchFilm, Player } from "../parts/player.js";
import { notice } from "../parts/report.js";

const GRADES = [
  ["1", "Static", "static"],
  ["2", "Motile", "motile"],
  ["3", "Progressive", "progressive"],
];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const swimmersFrames = ({ marks }) => [
  ...new Set(marks.filter(({ kind, grade }) => kind === "missed" && grade !== "static").map(({ frame }) => frame)),
];

export function reviewStep({ signal, redraw, number, record, editable, common }) {
  const player = new Player(signal, () => (update(), redraw()));
  const strip = h(".strip"),
    panel = h(".stack"),
    legend = h("p.legend"),
    note = h("p.note");
  let current = null,
    loading = new AbortController();
  const entry = () => record().fields.find((field) => field.number === current);

  async function open(field) {
    if (!record().fields.some((other) => other.number === field)) return;
    loading.abort();
    const until = AbortSignal.any([signal, (loading = new AbortController()).signal]);
    const path = `samples/${number}/fields/${field}`;
    current = field;
    await player.load(null, []);
    update();
    const width = Math.max(Math.round(player.canvas.clientWidth * devicePixelRatio), 640);
    const film = fetchFilm(`${path}/film?width=${width}`, until).catch((error) => {
      if (!until.aborted) say(error.message, "warn");
      return [];
    });
    const [tracks, frames] = await Promise.all([
      get(path + query({ revision: record().revision || null }), until),
      film,
    ]);
    if (until.aborted) return;
    player.playing = true;
    await player.load(tracks, frames);
    fill(
      legend,
      tracks.legend.map(({ name, colour }) => h("span", h("i", { style: { borderColor: colour } }), name)),
    );
    player.changed();
  }

  const setMarks = (marks) =>
    change(number, `fields/${current}/marks`, { marks, seen: { [`fields.${current - 1}.marks`]: entry().marks } });
  const falseMark = () => player.track && entry().marks.find(({ track }) => track === player.track.track);
  const missedMark = () =>
    player.place &&
    entry().marks.find(
      ({ kind, x, y }) =>
        kind === "missed" && Math.hypot(x - player.place.x, y - player.place.y) < 1.5 * player.field.ring_px,
    );
  const toggle = (mark, made) =>
    setMarks(mark ? entry().marks.filter((other) => other !== mark) : [...entry().marks, made]);

  function markMissed() {
    if (missedMark()) return toggle(missedMark());
    const mark = { kind: "missed", frame: player.index, ...player.place };
    const choices = GRADES.map(([key, label, grade]) => ({
      key,
      label,
      run: () => toggle(null, { ...mark, grade }),
    }));
    const isElsewhere = swimmersFrames(entry()).some((frame) => frame !== mark.frame);
    const note = "A swimmer is marked on another frame. Do not mark the same one twice.";
    dialog("What is the missed cell doing?", isElsewhere && h("p.notice", note), choices);
  }

  async function saveLabels() {
    await download(`samples/${number}/labels`);
    const split = record().fields.filter((field) => swimmersFrames(field).length > 1);
    const names = split.map((field) => field.number).join(", ");
    if (names) say(`Left out, as missed swimmers are marked on different frames: field ${names}.`, "warn");
  }

  function drop() {
    const leave = (reason) => change(number, `fields/${current}/leave-out`, { reason });
    return entry().left_out
      ? leave(null)
      : askReason(`Drop field ${current}`, "Drop", leave, "It stays on record, and out of the result.");
  }

  function cellCard({ track, grade, readings }) {
    return h(
      "section.card.cell",
      h("h2", `Cell ${track}: ${falseMark() ? "marked false" : grade}`),
      facts(readings),
    );
  }

  function fieldCard({ number: field, values, left_out, since_loading_s, marks }) {
    const percent = (value) => (value == null ? "withheld" : `${shown(value)}%`);
    return card(
      `Field ${field}`,
      left_out && h("p.notice", `Dropped: ${left_out}`),
      facts([
        ...(values
          ? [
              ["Cells", shown(values.cells_graded)],
              ["Motile", percent(values.total_motility_pct)],
              ["Progressive", percent(values.progressive_motility_pct)],
            ]
          : []),
        since_loading_s != null && ["After loading", minutes(since_loading_s)],
        marks.length > 0 && ["Corrected", count(marks.length, "cell")],
      ]),
      h("p.small.dim", "Tap a cell for its speeds, or a place where one was missed."),
    );
  }

  function update() {
    const { fields, warnings } = record();
    fill(note, fields.length ? "Loading" : "No field has been captured.").hidden = Boolean(player.field);
    if (current == null) return fields.length > 0 && run({ run: () => open(fields.at(-1).number) });
    fill(
      strip,
      fields.map(({ number: field, left_out }) => {
        const element = button({ label: String(field), pressed: field === current, run: () => open(field) });
        element.classList.toggle("dropped", Boolean(left_out));
        element.classList.toggle(
          "flagged",
          warnings.some((warning) => warning.field === field),
        );
        return element;
      }),
    );
    const concerning = warnings.filter(
      ({ field, code }) =>
        field === current || (!field && ["fields_disagree", "cooling", "same_field"].includes(code)),
    );
    fill(panel, player.track ? cellCard(player.track) : fieldCard(entry()), concerning.map(notice));
    player.marks = entry().marks;
    player.draw();
  }

  const flip = (name) => () => {
    player[name] = !player[name];
    player.changed();
  };
  const stepFrame = (step) => async () => {
    player.playing = false;
    await player.seek(player.at + step);
    redraw();
  };
  const corrections = () => [
    {
      key: "X",
      label: falseMark() ? "Restore" : "False",
      disabled: !player.track,
      run: () => toggle(falseMark(), { kind: "false", track: player.track.track, frame: player.index }),
    },
    {
      key: "M",
      label: missedMark() ? "Unmark" : "Missed",
      disabled: !player.place || (Boolean(player.track) && !missedMark()),
      run: markMissed,
    },
    { key: "D", label: entry().left_out ? "Keep field" : "Drop field", run: drop },
  ];

  return {
    element: h(".split.review", h(".stage", player.canvas, legend, note), h(".stack", strip, panel)),
    update,
    actions: () =>
      !player.field
        ? []
        : [
            { key: "P", label: player.playing ? "Pause" : "Play", run: flip("playing") },
            { key: "Z", label: "Zoom", pressed: player.zoomed, run: flip("zoomed") },
            ...(editable ? corrections() : []),
            {
              key: "L",
              label: "Labels",
              help: "Export training labels",
              apart: true,
              run: saveLabels,
            },
            editable && { ...common.finish, apart: false },
            { key: "H", help: "Hide or show the tracks", run: flip("overlay") },
            { key: "N", help: "Next cell", repeats: true, run: () => player.stepTrack(1) },
            { key: "B", help: "Cell before", repeats: true, run: () => player.stepTrack(-1) },
            { key: ".", help: "Next frame", repeats: true, run: stepFrame(1) },
            { key: ",", help: "Frame before", repeats: true, run: stepFrame(-1) },
            { key: "PageDown", help: "Next field", run: () => open(current + 1) },
            { key: "PageUp", help: "Field before", run: () => open(current - 1) },
            ...[1, 2, 3, 4, 5, 6, 7, 8, 9].map((field) => ({
              key: String(field),
              help: field === 1 ? "Field 1, and so on" : null,
              run: () => open(field),
            })),
            ...Object.entries(ARROWS).map(([key, way]) => ({
              key,
              help: "Move the cursor",
              repeats: true,
              run: () => player.nudge(...way),
            })),
          ],
  };
}

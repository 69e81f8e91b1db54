// The camera's picture, and how fit it is to be captured.

import { get, isOnAnalyzer, keep, packets, pause, query } from "../lib/api.js";
import { fill, h, meter } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { state } from "../lib/state.js";

const FPS = 22;
const SPELL_S = 2;
const SILENCE_MS = 3000;
const READING_MS = 500;
/** On the analyzer itself, bytes are cheaper than a JPEG made and unmade on the same cores. */
const raw = isOnAnalyzer;

function spread(levels, image) {
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < levels.length; at++) pixels[at] = 0xff000000 | (levels[at] * 0x010101);
  return image;
}

/** Pictures come in short spells. After one that ran late fewer are asked for, so no delay builds up. */
export function livePicture(signal) {
  const canvas = h("canvas", { role: "img", "aria-label": "Live picture" });
  // Desynchronized, a picture goes to the display without the page being composed again.
  const pen = canvas.getContext("2d", { alpha: false, desynchronized: true });
  const note = h("p.note", { hidden: true }),
    caption = h("p.caption", { hidden: true });
  const live = { element: h(".stage", canvas, note, caption), zoomed: false, rings: false };
  let after = -1,
    fps = FPS,
    wanted = 640,
    image = null,
    spell = new AbortController();
  new ResizeObserver(
    ([{ contentRect }]) => (wanted = Math.max(64, Math.min(Math.round(contentRect.width), 640))),
  ).observe(live.element);
  signal.addEventListener("abort", () => spell.abort());
  canvas.frames = 0;

  async function draw({ bytes, width, height, left, top, span, rings = [], caption: said = "" }) {
    const picture = raw ? null : await createImageBitmap(new Blob([bytes]));
    if (image?.width !== width || image.height !== height) {
      Object.assign(canvas, { width, height });
      image = new ImageData(width, height);
    }
    if (picture) (pen.drawImage(picture, 0, 0), picture.close());
    else pen.putImageData(spread(bytes, image), 0, 0);
    const scale = width / span;
    for (const { x, y, radius_px } of rings) {
      pen.beginPath();
      pen.arc((x - left) * scale, (y - top) * scale, radius_px * scale, 0, 2 * Math.PI);
      // Edged, so that it shows on a light ground as on a dark one.
      Object.assign(pen, { strokeStyle: "#04202a", lineWidth: width / 110 }).stroke();
      Object.assign(pen, { strokeStyle: "#5fd39a", lineWidth: width / 220 }).stroke();
    }
    if (caption.textContent !== said) fill(caption, said).hidden = !said;
    if (!note.hidden) [note.hidden, canvas.hidden] = [true, false];
    canvas.frames++;
  }

  async function step() {
    if (document.hidden) return pause(READING_MS);
    const asked = {
      after,
      fps,
      seconds: SPELL_S,
      width: wanted,
      zoomed: live.zoomed,
      rings: live.rings,
      raw,
    };
    const began = performance.now(),
      mine = (spell = new AbortController());
    const silence = setTimeout(
      () => mine.abort(new Error("The picture has stopped.")),
      1000 * SPELL_S + SILENCE_MS,
    );
    try {
      for await (const packet of packets(`live${query(asked)}`, mine.signal))
        (await draw(packet), (after = packet.index));
    } catch (error) {
      if (mine.signal.reason?.name !== "AbortError") throw mine.signal.reason ?? error;
    } finally {
      clearTimeout(silence);
      fps = Math.max(2, Math.min((1.25 * fps * 1000 * SPELL_S) / (performance.now() - began), FPS));
    }
  }

  // A frozen picture would pass for a field of dead cells.
  keep(signal, step, (error) => {
    after = -1;
    fill(note, error.message).hidden = false;
    canvas.hidden = true;
  });
  const toggle = (name, key, label, help) => (redraw) => ({
    key,
    label,
    help,
    pressed: live[name],
    run() {
      live[name] = !live[name];
      spell.abort();
      redraw();
    },
  });
  live.zoomAction = toggle("zoomed", "Z", "Zoom");
  live.ringsAction = toggle("rings", "M", "Rings", "Ring normal progressive cells");
  return live;
}

/** Focus, light, density and drift. `settings()` gives the species and objective. */
export function indicators(signal, settings) {
  const element = h(".indicators");
  const row = ([name, { level, good, text, remedy }]) => {
    const tone = good == null ? "incomplete" : good ? "good" : "warn";
    return h(
      `.indicator.${tone}`,
      { "data-name": name },
      h(".spread", h("span", words(name)), h("span.toned.small", text)),
      meter(level ?? 0, tone),
      remedy && h("p.small.toned", remedy),
    );
  };
  const step = async () => {
    // Nothing can be adjusted during filming, and the analysis needs the cores.
    if (!document.hidden && state.status.state !== "filming")
      fill(element, Object.entries(await get(`live/indicators${query(settings())}`, signal)).map(row));
    await pause(READING_MS);
  };
  keep(signal, step, () => fill(element, h("p.dim.small", "No readings without a picture.")));
  return element;
}

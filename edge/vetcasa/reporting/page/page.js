"use strict";
// Everything that a user named reaches the page as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const KINDS = [
  ["progressive", "#00c8ff"], ["other motile", "#ffe600"],
  ["static", "#ff5a5a"], ["not graded", "#ebebeb"],
];
const REJECTED = { 1: "pinhead", 2: "clump", 3: "not a sperm" };
const REJECTED_COLOUR = "#7dff7d", CHOSEN_COLOUR = "#ff5ce1";
const STEPS = 65535, TRAIL_S = 0.4, PAGE_ROWS = 200, RING_UM = 7;
const view = byId("view"), pen = view.getContext("2d"), slider = byId("frame");
let field, at = 0, chosen = -1, page = 0, clock = null;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const jpeg = (content, alt) => make("img", { src: `data:image/jpeg;base64,${content}`, alt });
const row = (tag, texts) => make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
const inputFrame = (index) => Math.floor(index / field.moments);

function unpack(layer) {
  const types = { starts: Uint32Array, kind: Uint8Array };
  return Object.fromEntries(Object.entries(layer).map(([name, text]) => {
    const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
    return [name, new (types[name] ?? Uint16Array)(bytes.buffer)];
  }));
}

function showSample() {
  document.title = document.querySelector("h1").textContent = data.title;
  if (data.logo) byId("lab").append(jpeg(data.logo, ""));
  if (data.lab) byId("lab").append(data.lab);
  for (const { label, text, interval, headline } of data.values) {
    const note = make("small", {}, interval && `95% interval ${interval}`);
    if (headline) byId("headlines").append(make("div", {}, label, make("b", {}, text), note));
    else byId("values").append(make("tr", {}, make("th", {}, label), make("td", {}, text)));
  }
  for (const [label, fact] of data.settings) {
    byId("settings").append(make("tr", {}, make("th", {}, label), make("td", {}, fact)));
  }
  byId("warnings").append(...data.warnings.map((text) => make("li", {}, text)));
  data.fieldTable.forEach((texts, place) => byId("fields").append(row(place ? "td" : "th", texts)));
  byId("field").append(...data.fields.map((each) => make("option", {}, `Field ${each.field}`)));
}

function openField(place) {
  const packed = data.fields[place];
  const pictures = Object.entries({ ...packed.pictures, ...packed.leftOut }).map(([index, text]) => (
    { index: +index, isFit: index in packed.pictures, image: Object.assign(jpeg(text, ""), { onload: draw }) }
  ));
  field = { ...packed, cells: unpack(packed.cells), rejected: unpack(packed.rejected), pictures };
  field.unfit = new Set(packed.unfit);
  const [width, height] = field.size;
  view.width = Math.round(Math.min(1600, 1200 * width / height));
  view.height = Math.round(view.width * height / width);
  slider.max = field.frames.length - 1;
  chosen = -1;
  const [played, used] = field.used;
  byId("limits").textContent = [
    played < used && `To keep this page small, it plays the first ${played} of the ${used} frames that were measured.`,
    pictures.length && "It holds pictures of the first second only; --overlay writes the whole video.",
    data.unplayed && `${data.unplayed} later fields are not played.`,
  ].filter(Boolean).join(" ");
  showLeftOut();
  showRows(0);
  goTo(Math.max(field.frames.findIndex((index) => !field.unfit.has(index)), 0));
}

function showLeftOut() {
  const reasons = Object.entries(field.reasons).map(([why, count]) => `${count} ${why.replace("_", " ")}`);
  byId("reasons").textContent = `Field ${field.field}: ${reasons.join(", ") || "none"}.`
    + (reasons.length ? " The bar is the whole recording, with them in red." : "");
  const bar = byId("marks"), brush = bar.getContext("2d");
  bar.hidden = !reasons.length;
  brush.fillStyle = "#ddd";
  brush.fillRect(0, 0, bar.width, bar.height);
  brush.fillStyle = "#c62828";
  for (const mark of field.marks) {
    brush.fillRect(mark * bar.width, 0, Math.max(bar.width / field.span, 2), bar.height);
  }
  byId("unfit").replaceChildren(...Object.entries(field.leftOut).map(([index, text]) => (
    make("figure", {}, jpeg(text, "A frame that was left out"), make("figcaption", {}, `Frame ${inputFrame(index)}`))
  )));
}

// A field's rows and its tracks have one order, so a point's `track` is also its row.
function showRows(number) {
  page = number;
  const first = page * PAGE_ROWS, rows = field.rows.slice(first, first + PAGE_ROWS);
  byId("cells").replaceChildren(row("th", ["line", ...data.columns]), ...rows.map(([line, text], place) => {
    const element = row("td", [line, ...text.split(",")]);
    element.onclick = () => findCell(first + place);
    element.setAttribute("aria-selected", first + place === chosen);
    return element;
  }));
  byId("earlier").disabled = !page;
  byId("later").disabled = first + PAGE_ROWS >= field.rows.length;
  byId("shown").textContent = rows.length ? `Tracks ${first + 1} to ${first + rows.length} of ${field.rows.length}` : "No tracks";
}

function choose(track) {
  chosen = track;
  showRows(track < 0 ? page : Math.floor(track / PAGE_ROWS));
  draw();
}

function findCell(track) {
  const { starts, track: tracks } = field.cells;
  choose(track);
  pause();
  if (!tracks.subarray(starts[at], starts[at + 1]).includes(track)) {
    const point = tracks.indexOf(track);
    goTo(starts.findIndex((start) => start > point) - 1);
  }
  view.scrollIntoView({ block: "nearest" });
}

function findRow(event) {
  const box = view.getBoundingClientRect(), { cells } = field;
  const [x, y] = [event.clientX - box.left, event.clientY - box.top].map((px) => px * view.width / box.width);
  let nearest = -1, least = 2 * ringRadius();
  for (let point = cells.starts[at]; point < cells.starts[at + 1]; point++) {
    const [px, py] = place(cells, point), distance = Math.hypot(px - x, py - y);
    if (distance < least) [nearest, least] = [cells.track[point], distance];
  }
  pause();
  choose(nearest);
  const found = byId("cells").querySelector("[aria-selected=true]");
  if (found) byId("rows").scrollTop = found.offsetTop - 60;
}

const place = (layer, point) => [layer.x[point] / STEPS * view.width, layer.y[point] / STEPS * view.height];
const pxPerUm = () => view.width / field.size[0] / field.umPerPx;
const ringRadius = () => Math.max(RING_UM * pxPerUm(), 6);

function goTo(frame) {
  slider.value = at = frame;
  draw();
}

// Only some frames have a picture. Another frame's is dimmed, since its cells have moved on.
function drawPicture(index) {
  const own = field.pictures.find((each) => each.index === index);
  const fit = field.pictures.filter((each) => each.isFit);
  const picture = own ?? fit.findLast((each) => each.index < index) ?? fit[0];
  pen.fillStyle = "#222";
  pen.fillRect(0, 0, view.width, view.height);
  pen.globalAlpha = own ? 1 : 0.3;
  if (picture?.image.complete) pen.drawImage(picture.image, 0, 0, view.width, view.height);
  pen.globalAlpha = 1;
  return picture && !own ? ` Dimmed behind it is frame ${inputFrame(picture.index)}.` : "";
}

function drawTrails() {
  const { cells, times } = field, paths = KINDS.map(() => new Path2D()), own = new Path2D(), last = new Map();
  const first = cells.starts[times.findIndex((time) => time >= times[at] - TRAIL_S)];
  for (let point = first; point < cells.starts[at + 1] && byId("trails").checked; point++) {
    const here = place(cells, point), before = last.get(cells.track[point]);
    paths[cells.kind[point]].moveTo(...(before ?? here));
    paths[cells.kind[point]].lineTo(...here);
    last.set(cells.track[point], here);
  }
  for (let point = 0; point < cells.track.length && chosen >= 0; point++) {
    if (cells.track[point] === chosen) own.lineTo(...place(cells, point));
  }
  paths.forEach((path, kind) => stroke(path, KINDS[kind][1], 1.5));
  stroke(own, CHOSEN_COLOUR, 3);
}

function stroke(path, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" }).stroke(path);
}

function drawRings() {
  const { cells } = field, counts = KINDS.map(() => 0);
  for (let point = cells.starts[at]; point < cells.starts[at + 1]; point++) {
    const ring = new Path2D(), isChosen = cells.track[point] === chosen;
    ring.arc(...place(cells, point), ringRadius() * (isChosen ? 1.5 : 1), 0, 2 * Math.PI);
    if (isChosen) stroke(ring, CHOSEN_COLOUR, 5);
    else if (byId("rings").checked) stroke(ring, KINDS[cells.kind[point]][1], 2);
    counts[cells.kind[point]]++;
  }
  return KINDS.map(([name, colour], kind) => [`○ ${name} ${counts[kind]}`, colour]);
}

function drawRejected() {
  const { rejected } = field, counts = {}, reach = ringRadius(), shapes = { 1: "△", 2: "◇", 3: "□" };
  for (let point = rejected.starts[at]; point < rejected.starts[at + 1]; point++) {
    const kind = rejected.kind[point], [x, y] = place(rejected, point), outline = new Path2D();
    const [corners, turn, size] = { 1: [3, -0.25, 1.2], 2: [4, 0, 3], 3: [4, 0.125, 1.2] }[kind];
    for (let corner = 0; corner <= corners; corner++) {
      const angle = 2 * Math.PI * (corner / corners + turn);
      outline.lineTo(x + size * reach * Math.cos(angle), y + size * reach * Math.sin(angle));
    }
    if (byId("rejected").checked) stroke(outline, REJECTED_COLOUR, 2);
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  return Object.keys(counts).map((kind) => [`${shapes[kind]} ${REJECTED[kind]} ${counts[kind]}`, REJECTED_COLOUR]);
}

function drawCaption(text, colour, x, y) {
  pen.font = "26px sans-serif";
  pen.fillStyle = colour;
  pen.fillRect(x, y, pen.measureText(text).width + 16, 36);
  pen.fillStyle = "#fff";
  pen.fillText(text, x + 8, y + 27);
}

function draw() {
  const index = field.frames[at], isUnfit = field.unfit.has(index), backdrop = drawPicture(index);
  if (!isUnfit) drawTrails();
  const legend = [...drawRings(), ...drawRejected()];
  const barUm = [500, 200, 100, 50, 20, 10, 5, 2].find((um) => um * pxPerUm() < view.width / 6) ?? 1;
  drawCaption(`${barUm} µm`, "#000a", 12, view.height - 56);
  pen.fillRect(12, view.height - 18, barUm * pxPerUm(), 6);
  if (isUnfit) drawCaption("Left out: nothing in this frame counts", "#c62828", 12, 12);
  const values = chosen < 0 ? [] : field.rows[chosen][1].split(",");
  const named = ["track", "grade", "vcl_um_s", "vsl_um_s", "vap_um_s", "str_pct"].map((name) => (
    `${name} ${values[data.columns.indexOf(name)] || "unknown"}`
  ));
  byId("now").replaceChildren(
    `Frame ${inputFrame(index)}, at ${field.times[at].toFixed(2)} s${isUnfit ? ", was left out" : ""}.${backdrop} `,
    make("b", {}, chosen < 0 ? "" : `Line ${field.rows[chosen][0]} of cells.csv: ${named.join(", ")}`),
  );
  byId("legend").replaceChildren(...legend.map(([text, colour]) => make("span", { style: `color:${colour}` }, text)));
}

function pause() {
  cancelAnimationFrame(clock);
  clock = null;
  byId("play").textContent = "Play";
}

// While there are pictures it steps from one to the next, so that rings and heads move together.
function play() {
  const { frames, times } = field, pictured = new Set(field.pictures.map((each) => each.index));
  const filmed = Math.max(-1, ...field.pictures.filter((each) => each.isFit).map((each) => each.index));
  const isShown = (index) => index > filmed || pictured.has(index) || field.unfit.has(index);
  const end = times.at(-1) - times[frames.indexOf(filmed)] < 0.2 ? frames.indexOf(filmed) : frames.length - 1;
  let time = times[at], before = performance.now();
  const step = (now) => {
    time += Math.max(now - before, 0) / 1000 * byId("speed").value;
    before = now;
    if (time > times[end] + 0.05) time = 0;
    const frame = frames.findLastIndex((index, k) => k <= end && times[k] <= time && isShown(index));
    if (frame >= 0 && frame !== at) goTo(frame);
    clock = requestAnimationFrame(step);
  };
  clock = requestAnimationFrame(step);
  byId("play").textContent = "Pause";
}

byId("play").onclick = () => (clock === null ? play() : pause());
byId("field").onchange = (event) => { pause(); openField(event.target.selectedIndex); };
byId("earlier").onclick = () => showRows(page - 1);
byId("later").onclick = () => showRows(page + 1);
slider.oninput = () => { pause(); goTo(+slider.value); };
view.onclick = findRow;
for (const id of ["rings", "trails", "rejected"]) byId(id).onchange = draw;
showSample();
openField(0);

// Focusing and capturing, one key a field, until there are enough cells.

import { say } from "../lib/actions.js";
import { card, fill, h, meter } from "../lib/dom.js";
import { count, minutes, number as shown } from "../lib/format.js";
import { change, state, uniqueKey } from "../lib/state.js";
import { lacking } from "../parts/details.js";
import { indicators, livePicture } from "../parts/live.js";
import { notice } from "../parts/report.js";

const DOING = { filming: "Filming: keep the stage still", analysing: "Analysing: move to the next field" };
const UNCOUNTED = ["no_dilution", "no_chamber"];

export function captureStep({ signal, redraw, common, number }) {
  const live = livePicture(signal);
  const progress = h("section.card.progress"),
    flags = h(".stack"),
    badge = h("p.badge"),
    timer = h("p.timer");
  const readings = indicators(signal, () => {
    const { details, protocol } = state.sample;
    return { species: details.species ?? protocol.species, objective: details.objective };
  });
  live.element.append(badge, timer);

  function capture() {
    if (state.status.state === "filming") return say("Still filming the last field.", "warn");
    return change(number, "capture", { key: uniqueKey() });
  }

  function tick() {
    const since = state.status.since_loading_s;
    timer.hidden = since == null || !state.connected;
    fill(timer, `Loaded ${minutes(since + (performance.now() - state.received) / 1000)} ago`);
  }
  const ticking = setInterval(tick, 1000);
  signal.addEventListener("abort", () => clearInterval(ticking));

  const cells = () => Math.round(state.sample.result?.cells_graded ?? 0);
  const isEnough = () => cells() >= state.sample.protocol.enough_cells;

  function update() {
    const { protocol, fields, warnings, shown: values } = state.sample,
      doing = state.status.state;
    const line = (label, value) =>
      h(
        ".spread.small",
        h("span.dim", label),
        value.number != null
          ? h("span", h("b", `${value.number}%`), value.interval && h("span.dim", ` (${value.interval})`))
          : h("span.warn.toned", value.withheld && "withheld"),
      );
    fill(
      progress,
      h(".spread", h("p.big", shown(cells()), h("small", ` of ${protocol.enough_cells} cells`))),
      meter(cells() / protocol.enough_cells, isEnough() ? "good" : ""),
      h(
        ".spread.small",
        h("span.fields-kept", count(fields.filter(({ values }) => values).length, "field")),
        isEnough() && h("b.good.toned", "Enough cells"),
      ),
      line("Motile", values.total_motility_pct),
      line("Progr.", values.progressive_motility_pct),
    );
    const newest = fields.at(-1)?.number,
      needed = lacking(state.sample).map((name) => name.replace("_ml", ""));
    const isMoot = (code) =>
      code === "few_cells" ||
      (UNCOUNTED.includes(code) && (needed.length > 0 || protocol.kind === "soundness"));
    const pressing = ({ code, field }) =>
      field === newest || (!field && !isMoot(code)) || code === "same_field";
    fill(
      flags,
      needed.length > 0 &&
        h("p.notice.lacking", `Doses need the ${new Intl.ListFormat("en-GB").format(needed)}: see Details.`),
      warnings
        .filter(pressing)
        .sort((one, other) => other.withheld.length - one.withheld.length)
        .map(notice),
    );
    fill(badge, DOING[doing]).hidden = !DOING[doing];
    live.element.dataset.doing = doing;
    tick();
  }

  return {
    element: h(".split.capture", live.element, h(".stack", progress, card(null, readings), flags)),
    update,
    actions: () => [
      { key: "Space", label: "Capture", help: "Capture (F9 too)", primary: !isEnough(), run: capture },
      { key: "L", label: "Loaded", help: "The chamber was just loaded", run: () => change(number, "loaded") },
      live.zoomAction(redraw),
      common.exam || live.ringsAction(redraw),
      common.details,
      { ...common.finish, primary: isEnough() },
    ],
  };
}

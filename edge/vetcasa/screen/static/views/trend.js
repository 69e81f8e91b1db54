// A sire's ejaculates over time.

import { get, query } from "../lib/api.js";
import { card, h, rowKeys, table } from "../lib/dom.js";
import { go, state } from "../lib/state.js";
import { trend } from "../parts/charts.js";
import { COLUMNS } from "./history.js";

const CHARTED = [
  "concentration_m_per_ml",
  "total_cells_millions",
  "total_motility_pct",
  "progressive_motility_pct",
  "normal_forms_pct",
  "volume_ml",
];

export async function trendView({ parts: [animal], signal }) {
  const rows = await get(`samples${query({ animal, limit: 200 })}`, signal);
  // A thawed straw among fresh ejaculates would read as a sick sire.
  const fresh = rows
    .filter((row) => row.state === "fresh" && !row.retest_of && !row.pooled_from.length)
    .filter(({ standing }) => standing.state !== "superseded")
    .reverse()
    .sort((one, other) => Date.parse(one.collected_at) - Date.parse(other.collected_at));
  const charts = CHARTED.filter((name) => fresh.some(({ values }) => values[name] != null)).map((name) => {
    const { label, unit } = state.lab.quantities[name],
      title = `${label}, ${unit}`;
    return card(
      title,
      trend(
        title,
        fresh.map((row) => ({ at: row.collected_at, value: row.values[name], tone: row.outcome ?? "" })),
      ),
    );
  });
  const list = h(
    "section.card.wide",
    h("h2", "Every sample. The charts show fresh ejaculates only."),
    table(COLUMNS, rows, ({ sample }) => go(`/record/${sample}`)),
  );
  return {
    name: "trend",
    title: `Trend · ${animal}`,
    element: h(".report.trends", charts, list),
    actions: () => rowKeys(list),
  };
}

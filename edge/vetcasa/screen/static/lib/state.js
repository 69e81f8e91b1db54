// What the analyzer says of itself. The page keeps no sample of its own, so a reload loses nothing.

import { get, keep, post, query } from "./api.js";

export const state = {
  status: null,
  /** The open sample, or null. */
  sample: null,
  /** Protocols, chambers, objectives and the like. */
  lab: null,
  /** It differs whenever anything stored does, or the day. */
  stamp: null,
  connected: false,
  received: 0,
};

let changed = () => {},
  run = null;

function take(answer) {
  // Answers can overtake one another, and a restart begins the versions again.
  if (answer.run === run && answer.status.version < state.status.version) return;
  const isNew = "sample" in answer;
  const differs =
    isNew ||
    !state.connected ||
    answer.stamp !== state.stamp ||
    JSON.stringify(answer.status.inbox) !== JSON.stringify(state.status.inbox) ||
    String(answer.status.problems) !== String(state.status.problems);
  Object.assign(
    state,
    { status: answer.status, stamp: answer.stamp, connected: true, received: performance.now() },
    isNew && { sample: answer.sample },
  );
  run = answer.run;
  if (differs) changed();
}

export const refresh = async () => take(await get("state"));

export async function refreshLab() {
  state.lab = await get("lab");
}

export function follow(listener) {
  changed = listener;
  const step = async () => {
    if (!state.connected) await refreshLab();
    take(await get(`state${query(state.connected ? { version: state.status.version, run } : {})}`));
  };
  keep(new AbortController().signal, step, () => {
    state.connected = false;
    changed();
  });
}

/** Change a sample, and catch up with the result. */
export async function change(sample, what, body) {
  const answer = await post(`samples/${sample}/${what}`, body);
  await refresh();
  return answer;
}

/** Makes a request act once, however often it is sent. */
export const uniqueKey = () => `screen-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** The only things that last from one sample to the next: who is at the bench, and how it is set. */
export const bench = {
  read: () => JSON.parse(localStorage.getItem("bench") ?? "{}"),
  keep(values) {
    const { operator, protocol, objective } = { ...this.read(), ...values };
    localStorage.setItem("bench", JSON.stringify({ operator, protocol, objective }));
  },
};

export const operatorField = { name: "operator", label: "Operator", needed: true };

/** It starts at the bench's usual chamber or at none, never at whichever is listed first. */
export function chamberField() {
  const { chambers, usual_chamber } = state.lab;
  const others = chambers.map(({ name }) => name).filter((name) => name !== usual_chamber);
  return {
    name: "chamber",
    label: "Chamber",
    needed: true,
    options: [usual_chamber ?? ["", "Choose"], ...others],
  };
}

export function objectiveChoices() {
  const names = Object.keys(state.lab.objectives);
  return [["", state.lab.usual_objective ?? (names.length === 1 ? names[0] : "Choose")], ...names];
}

/** Show the view at `path`. `handed` reaches it once, and is in no address. */
export function go(path, handed) {
  if (location.hash !== `#${path}`) history.pushState(null, "", `#${path}`);
  dispatchEvent(new CustomEvent("moved", { detail: handed }));
}

// Requests to the analyzer.

export class Refusal extends Error {
  /** `field` names the entry at fault, where one is, and `cause` is the message without that name. */
  constructor(message, field, cause = message) {
    super(message, { cause });
    this.field = field;
  }
}

export class Silence extends Error {}

export const isOnAnalyzer = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

export async function request(path, options) {
  let response;
  try {
    response = await fetch(new URL(`/api/${path}`, location.origin), options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Silence("The analyzer does not answer.");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("content-type")?.includes("json");
  const { message, field, cause } = isJson ? await response.json() : { message: await response.text() };
  throw new Refusal(message, field, cause);
}

export const query = (values) =>
  `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""))}`;

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function post(path, body = {}) {
  const isFile = body instanceof Blob;
  const headers = { "content-type": isFile ? "application/octet-stream" : "application/json" };
  return (
    await request(path, { method: "POST", headers, body: isFile ? body : JSON.stringify(body) })
  ).json();
}

/** The pictures at `path` as they arrive: {bytes, ...facts}. The next one overwrites the bytes. */
export async function* packets(path, signal) {
  const reader = (await request(path, { signal })).body.getReader();
  let chunk = new Uint8Array(),
    room = new Uint8Array();
  async function read(size) {
    if (size > room.length) room = new Uint8Array(size);
    for (let filled = 0; filled < size;) {
      if (!chunk.length && !(chunk = (await reader.read()).value)) return null;
      const part = chunk.subarray(0, size - filled);
      chunk = chunk.subarray(part.length);
      if (part.length === size) return part;
      room.set(part, filled);
      filled += part.length;
    }
    return room.subarray(0, size);
  }
  for (let head; (head = await read(8));) {
    const [told, size] = new Uint32Array(head.slice().buffer);
    yield { ...JSON.parse(new TextDecoder().decode(await read(told))), bytes: await read(size) };
  }
}

/** The file at `path`: where the page holds it, and what it is called. */
export async function fetchFile(path) {
  const response = await request(path);
  const name = /filename="(.*)"/.exec(response.headers.get("content-disposition"))[1];
  const url = URL.createObjectURL(await response.blob());
  const save = () => Object.assign(document.createElement("a"), { href: url, download: name }).click();
  return { url, save, forget: () => setTimeout(() => URL.revokeObjectURL(url), 60_000) };
}

export async function download(path) {
  const file = await fetchFile(path);
  file.save();
  file.forget();
}

/** The file that the user picks, or null. */
export const pickFile = (accept) =>
  new Promise((resolve) => {
    const input = Object.assign(document.createElement("input"), { type: "file", accept });
    input.onchange = input.oncancel = () => resolve(input.files[0] ?? null);
    input.click();
  });

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Send a request until the analyzer answers. It must do no harm if it arrives twice. */
export async function insist(send) {
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof Silence)) throw error;
      await pause(500);
    }
  }
}

/** Run `step` over and over until `signal` aborts. After a failure it rests, then goes on. */
export async function keep(signal, step, failed = () => {}) {
  while (!signal.aborted) {
    try {
      await step();
    } catch (error) {
      if (signal.aborted) return;
      failed(error);
      await pause(500);
    }
  }
}

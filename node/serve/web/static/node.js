// The page's calls to the node that served it.

/** A node that has sent nothing for this long, in ms, is taken for lost. */
const patience = 15_000;

/** A Refusal is the node's reason for not answering. */
export class Refusal extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * Keeps the token from what was pasted, which may be a whole token file, and says whether there was one.
 * Nothing else is kept, so a pasted secret is never sent.
 * @param {string} pasted
 */
export function setToken(pasted) {
  const token = pasted.match(/treeline-token-[\w-]+/i)?.[0];
  if (token) sessionStorage.setItem("token", token);
  return !!token;
}

export const hasToken = () => sessionStorage.getItem("token") !== null;

let nodeAhead = 0;

/** The time by the node's clock, to about a second. The browser's may be wrong. */
export const now = () => Date.now() + nodeAhead;

/** @param {string} call @param {string[][] | Record<string, string>} parameters @param {AbortSignal} signal */
async function request(call, parameters, signal) {
  const headers = new Headers(hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {});
  const response = await fetch(`api/v1/${call}?${new URLSearchParams(parameters)}`, { headers, signal });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  nodeAhead = Date.parse(response.headers.get("Date") ?? "") - Date.now() || 0;
  return response;
}

/** @param {string} call @param {Record<string, string>} parameters @param {AbortSignal} signal */
export async function get(call, parameters, signal) {
  return (await request(call, parameters, AbortSignal.any([signal, AbortSignal.timeout(patience)]))).json();
}

/** Gives each line of a call's response, and throws one that is an error.
 * @param {string} call @param {string[][]} parameters @param {AbortSignal} signal @returns {AsyncGenerator<string>} */
export async function* stream(call, parameters, signal) {
  const response = await request(call, parameters, signal);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const text of lines) {
      if (text.startsWith('{"error":')) throw new Refusal(response.status, JSON.parse(text).error);
      yield text;
    }
  }
}

/**
 * Keeps the digits of a number that a double cannot hold, such as a subscriber's 64-bit ID.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
const keepDigits = (_, value, context) => Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? `about ${value}` : value;

/**
 * Calls take with each answer, and each tick of the zone's events. It only ends by throwing.
 * @param {string[]} metrics @param {string} zone @param {number} limit @param {AbortSignal} signal @param {(line: Answer | EventTick) => void} take
 */
export async function watch(metrics, zone, limit, signal, take) {
  const silence = new AbortController(), wait = () => setTimeout(() => silence.abort(), patience);
  let timer = wait();
  try {
    const parameters = [...metrics.map(metric => ["metric", metric]), ["zone", zone], ["limit", String(limit)], ["events", "true"]];
    for await (const text of stream("watch", parameters, AbortSignal.any([signal, silence.signal]))) {
      clearTimeout(timer);
      timer = wait();
      const line = JSON.parse(text);
      take(line.events?.length ? JSON.parse(text, keepDigits) : line);
    }
    throw new Error("the stream has ended");
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}

// The page's line to the console: signing in, commands, and the daemon's events.
import { plain } from "./words.js";

const SILENCE_MS = 1500;
const SIGNED_OUT =
  "This page is not signed in. Open the address that “margent console” printed, " +
  "or start that command again for a new one.";
const NO_CONSOLE =
  "The console does not answer. If it was restarted, use the new page that it opened. " +
  "If not, start “margent console” again.";
const NO_DAEMON = "The probe service does not answer. Check that “margent serve” is running.";

let seenMs = 0;
/** How far this page's clock is ahead of the console's. */
let leastDelayMs = Infinity;

export class Refusal extends Error {
  constructor(code, detail) {
    super({ "signed-out": SIGNED_OUT, unavailable: NO_DAEMON }[code] ?? plain(detail));
    this.code = code;
  }
}

async function request(action, options) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${localStorage.token}` };
  let response;
  try {
    response = await fetch(`/api/${action}`, { credentials: "omit", headers, ...options });
  } catch {
    throw new Refusal("no-console", NO_CONSOLE);
  }
  if (response.ok) return response;
  const failed = { code: "failed", detail: "The console failed. Its terminal says where." };
  const { code, detail } = await response.json().catch(() => failed);
  throw new Refusal(code, detail);
}

export const post = (action, body = {}, options = {}) =>
  request(action, { method: "POST", body: JSON.stringify(body), ...options });

export const call = async (action, body) => (await post(action, body)).json();

// Browsers pool connections with and without credentials apart. Only the stop uses this pool, so
// it never waits for a connection.
export const stop = () =>
  post("stop", {}, { credentials: "same-origin", keepalive: true, signal: AbortSignal.timeout(3000) });

export function unpack({ body, arrays }) {
  for (const [name, packed] of Object.entries(arrays)) {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    body[name] = new Float32Array(bytes.buffer);
  }
  return body;
}

/** Sends a command of the daemon's protocol, and gives its reply with any arrays as fields. */
export const ask = async (type, body = {}, id = crypto.randomUUID(), atMs = performance.now()) =>
  unpack(await call("command", { type, body, id, seen_ms: seenMs, pressed_ms: Math.max(atMs - leastDelayMs, 0) }));

export async function upload(action, file, more = {}) {
  const address = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("The file has changed or moved. Choose it again."));
    reader.readAsDataURL(file);
  });
  return call(action, { name: file.name, file: address.split("base64,")[1] ?? "", ...more });
}

async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("invitation");
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  // A used invitation does no harm if this browser already has its token.
  await call("sign-in", { code }).then(({ token }) => (localStorage.token = token), () => {});
}

/** The console's fixed facts. They are there before the first event. */
export const setup = {};

/** For a dialog that must follow the status. */
export const heartbeats = new EventTarget();

/** Calls `hear(type, body)` for each event, and `hear("lost", why)` when they stop or lag. */
export async function follow(hear) {
  addEventListener("hashchange", signIn);
  await signIn();
  for (;;) {
    const ending = new AbortController();
    let why = NO_DAEMON;
    try {
      await listen(hear, ending);
    } catch (error) {
      if (!ending.signal.aborted) why = error instanceof Refusal ? error.message : NO_CONSOLE;
    }
    ending.abort();
    hear("lost", why);
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

async function listen(hear, ending) {
  let watchdog = setTimeout(() => ending.abort(), SILENCE_MS);
  const { signal } = ending;
  if (!setup.results) Object.assign(setup, await (await post("setup", {}, { signal })).json());
  const response = await request("events", { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  leastDelayMs = Infinity;
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      // After a freeze, old events arrive in a rush. They are dropped, never shown as live.
      const delayMs = performance.now() - event.at;
      leastDelayMs = Math.min(leastDelayMs, delayMs);
      if (delayMs - leastDelayMs > SILENCE_MS) return;
      seenMs = event.at;
      if (event.type === "status") {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => ending.abort(), SILENCE_MS);
      }
      hear(event.type, unpack(event));
      if (event.type === "status") heartbeats.dispatchEvent(new CustomEvent("status", { detail: event.body }));
    }
  }
}

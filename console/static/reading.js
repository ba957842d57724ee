// One measurement as it happens, from the press to its result. Both pages use it.
import { ask } from "./api.js";
import { resultOf } from "./words.js";

const ACCEPT_MS = 3000;
const GRACE_MS = 500;

/** The check that must come before the next site of a case, such as a clean tip. */
export const dueBeforeSite = (status) =>
  status.case && status.procedures.find(({ single_use, check }) => single_use && !check.ok);

/** A site without the identity that was frozen with it: what a repeat must name. */
export const placeOf = ({ case: code, specimen, face, number }) => ({ case: code, specimen, face, number });

export class Reading {
  /** Null, or `phase` (pressed, hold, lift, checking, checked, done) and what is known by then. */
  now = null;
  #timer;
  #changed;
  #onHeartbeat = () => {};

  constructor(changed) {
    this.#changed = changed;
  }

  get busy() {
    return this.now !== null && !["done", "checked"].includes(this.now.phase);
  }

  clear() {
    if (this.now) this.#set(null);
  }

  /** Measures `place`, which is what the screen shows; or runs the check that is due first. */
  async press(status, command) {
    const due = dueBeforeSite(status);
    const mine = { phase: due ? "checking" : "pressed", site: command.place };
    this.#set(mine, due ? null : ACCEPT_MS);
    try {
      if (due) await this.#check(due, mine);
      else await ask("measure", command);
    } catch (error) {
      if (this.now !== mine) return;
      const action = error.code === "stale-place" ? "Check the next site and press again" : "";
      this.fail(action || error.message, action && "The site was changed on another screen.");
    }
  }

  fail(action, detail = "") {
    this.#set({ phase: "done", result: "no-result", site: this.now?.site, action, detail });
  }

  hear(type, body) {
    const now = this.now;
    if (type === "status") {
      this.#onHeartbeat();
    } else if (type === "lost") {
      this.clear();
    } else if (type === "started") {
      const { id, number, site, expected_s, deadline_s } = body;
      const dueMs = performance.now() + deadline_s * 1000 + GRACE_MS;
      this.#set({ phase: "hold", id, number, site, expected_s, dueMs }, dueMs - performance.now());
    } else if (type === "spectrum" && now?.phase === "hold" && body.measurement === now.id) {
      this.#set({ ...now, phase: "lift" }, now.dueMs - performance.now());
    } else if (type === "outcome") {
      this.#decide(body);
    }
  }

  #decide(measurement) {
    const now = this.now;
    if (measurement.id !== now?.id) {
      // Its start was never seen here, so it is not live; and what is shown is no longer the last.
      if (!this.busy) this.clear();
    } else if (measurement.void) {
      this.fail("Repeat the measurement", measurement.void);
    } else if (this.busy && performance.now() <= now.dueMs) {
      const { id, number, site, action, detail } = measurement;
      this.#set({ phase: "done", result: resultOf(measurement), id, number, site, action, detail });
    }
  }

  async #check({ kind, steps }, mine) {
    let record;
    for (const step of steps) ({ record } = await ask("run-step", { kind, step: step.name }));
    await new Promise((resolve) => (this.#onHeartbeat = resolve)); // it will say what is due now
    if (this.now !== mine) return;
    const failed = record.findings.find((finding) => !finding.ok);
    if (failed) this.fail("Clean the tip and press again", failed.detail);
    else this.#set({ phase: "checked" });
  }

  #set(now, limitMs = null) {
    clearTimeout(this.#timer);
    if (limitMs !== null) {
      const late = () => this.fail("Repeat the measurement", "No answer came in time.");
      this.#timer = setTimeout(late, limitMs);
    }
    if (now) now.sinceMs = performance.now();
    this.now = now;
    this.#changed(now);
  }
}

// The bar on both pages: the laser's state, arming, and the stop.
import { ask, stop } from "./api.js";
import { $, say, set, telling } from "./dom.js";

export const mustArm = (status) =>
  Boolean(status.fault || (status.instrument.source && !status.armed));

export const arm = () => ask("arm");

export function startHeader(onStop = () => {}) {
  async function stopNow() {
    const stopping = stop();
    onStop();
    $("stop-failed").hidden = await stopping.then(() => true, () => false);
  }
  // On the way down, so that a finger that slides off the button has still pressed it.
  $("stop").onpointerdown = stopNow;
  $("stop").onclick = (event) => event.detail === 0 && stopNow();
  addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && stopNow(), true);
  $("arm").onclick = telling(arm);
  $("toast").onclick = () => ($("toast").hidden = true);
}

function light(status) {
  if (!status) return ["lost", "Laser state unknown"];
  if (status.light === "unknown") return ["on", "Laser may be ON"];
  if (!status.instrument.source) return ["off", "No laser"];
  // Exposures are shorter than the gaps between heartbeats, so any work counts as light.
  if (status.light === "on" || (status.armed && status.activity !== "idle")) return ["on", "Laser ON"];
  return status.armed ? ["armed", "Laser armed"] : ["off", "Laser off"];
}

/** `status` is null while the daemon is lost. */
export function showHeader(status) {
  const [state, words] = light(status);
  set($("laser").dataset, "light", state);
  say($("laser"), words);
  set($("arm"), "hidden", !status || !mustArm(status));
  if (!status) return;
  say($("arm"), status.instrument.source ? "Arm laser" : "Clear fault");
  set($("simulated"), "hidden", !(status.instrument.simulated || status.model?.simulated));
  if (state === "off") set($("stop-failed"), "hidden", true);
}

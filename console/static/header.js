// The bar on both pages: the laser's state, what it falls on, arming, and the stop.
import { ask, stop } from "./api.js";
import { $, button, h, say, set, telling, toast } from "./dom.js";
import { closeDialog, dismiss, openDialog, panel, remark } from "./forms.js";

export const mustArm = (status) =>
  Boolean(status.fault || (status.instrument.source && !status.armed));

export const arm = () => ask("arm");

export function armWords({ fault, instrument }) {
  if (!fault) return "Arm laser";
  return instrument.source ? "Clear fault and arm" : "Clear fault";
}

let shown = null;
let listsSimulated = false;

/** The page's own measurements keep the badge up: a watched folder may hold simulated files. */
export function noteListed(measurements = []) {
  listsSimulated = measurements.some((each) => each.simulated);
}

function chooseTissue() {
  const choose = (kind) => async () => {
    await ask("arm", { [kind]: true });
    closeDialog();
  };
  const verb = shown.instrument.source ? "Arm for" : "Use on";
  panel("What does the probe touch?",
    remark(shown.instrument.folder
      ? "Living tissue is scored only by a model approved for it. margent cannot limit this instrument's dose."
      : "On living tissue the dose limits apply. They stay in force, also after a stop or a restart, " +
        "until someone chooses excised tissue here."),
    shown.case?.cavity && remark("The case is at a cavity, which counts as living whatever you choose."),
    h("div", { class: "bar" },
      button(`${verb} living tissue`, choose("living"), { class: "primary" }),
      button(`${verb} excised tissue`, choose("excised")),
      dismiss("Cancel")));
}

export function startHeader(onStop = () => {}) {
  async function stopNow() {
    const stopping = stop();
    onStop();
    return ($("stop-failed").hidden = await stopping.then(() => true, () => false));
  }
  // Someone who only meant to close a form must learn what else the key did.
  async function escape() {
    const surprising = openDialog() && shown?.armed && shown.instrument.source;
    if ((await stopNow()) && surprising) toast("Esc is also STOP, so the laser is disarmed. Arm it to go on.");
  }
  // On the way down, so that a finger that slides off the button has still pressed it.
  $("stop").onpointerdown = stopNow;
  $("stop").onclick = (event) => event.detail === 0 && stopNow();
  addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && escape(), true);
  $("arm").onclick = telling(arm);
  $("tissue").onclick = chooseTissue;
  $("toast").onclick = () => ($("toast").hidden = true);
}

function light(status) {
  if (!status) return ["lost", "Laser state unknown"];
  if (status.instrument.folder) return ["lost", "margent controls no light"];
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
  set($("tissue"), "hidden", !status?.instrument.modality);
  if (!status) return;
  set($("stop"), "hidden", Boolean(status.instrument.folder)); // it would stop nothing
  shown = status;
  say($("arm"), armWords(status));
  say($("tissue"), status.living ? "Living tissue" : "Excised tissue");
  set($("tissue").dataset, "living", String(status.living));
  set($("simulated"), "hidden", ![status.instrument, status.model, status.press?.measurement].some((each) => each?.simulated) && !listsSimulated);
  if (state === "off") set($("stop-failed"), "hidden", true);
}

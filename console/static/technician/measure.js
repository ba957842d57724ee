// The Measure tab: the press and the preview, above the plot and the stored measurements.
import { ask } from "../api.js";
import { $, draw, h, say, set, telling, toast } from "../dom.js";
import { dueBeforeSite, LastPress } from "../press.js";
import { placeName, plain } from "../words.js";
import { forgetRecords, showRecords } from "./records.js";
import { helpLink, resultMark } from "./results.js";
import "./saving.js";
import { traces } from "./traces.js";

const RENEW_MS = 400;

let status = null;
let started = null;
let lease = null;

const lastPress = new LastPress(showControls);

export function show(newest) {
  status = newest;
  showRecords(status);
  showControls();
}

export function leave() {
  endPreview();
  forgetRecords();
}

export function hear(type, body) {
  if (type === "status") status = body;
  lastPress.hear(type, body);
  if (type === "spectrum") {
    const number = started?.id === body.measurement ? started.number : lastPress.now?.number;
    traces.showLive(body, { id: body.measurement, number });
  }
  if (type === "preview-spectrum") traces.showLive(body, null);
  if (type === "started") {
    started = body;
    endPreview();
    traces.showLive(null, body); // or a failed measurement would seem to have the last one's spectrum
  }
}

function showControls() {
  if (!status) return;
  const now = lastPress.now;
  const open = status.case;
  const words = dueBeforeSite(status) ? "Check the tip" : open ? `Measure ${placeName(open.next_place)}` : "Measure";
  say($("trigger"), words);
  for (const id of ["trigger", "repeat"]) set($(id), "ariaDisabled", String(lastPress.busy)); // keeps the focus
  set($("naming"), "hidden", Boolean(open || status.instrument.folder));
  const last = lastSite();
  const { folder } = status.instrument;
  for (const control of [$("trigger"), $("preview"), $("recipe").parentNode]) set(control, "hidden", Boolean(folder));
  set($("watching"), "hidden", !folder);
  say($("watching"), folder && (open ? `The next file is ${placeName(open.next_place)}.` : "Save a spectrum in the watched folder."));
  set($("repeat"), "hidden", !last);
  say($("repeat"), last && `Repeat site ${last.number}`);
  const phases = { pressed: "Hold still…", hold: "Hold still…", lift: "Lift now", checking: "Checking the tip…", checked: "The tip is clean" };
  draw($("live"), now && { ...now, age_s: 0 }, () => now && ((folder && lastPress.busy ? "Reading the file…" : phases[now.phase]) ?? [
    resultMark(now.result),
    now.place && h("span", { class: "muted" }, `at ${placeName(now.place)}`),
    now.result === "no-result" && [h("span", {}, plain([now.detail, now.action].filter(Boolean).join(" "))), helpLink(now.reason)],
  ]));
}

/** The newest site, if it can be measured again and would not come up next anyway. */
function lastSite() {
  const { last_place: last, next_place: next } = status.case ?? {};
  return last && last.specimen === next.specimen && last.number !== next.number && !dueBeforeSite(status) ? last : null;
}

function press(place, repeat, event) {
  if (lastPress.busy) return;
  endPreview();
  const name = (!status.case && $("sample-name").value.trim()) || null;
  lastPress.press(status, { recipe: $("recipe").value, place, repeat, name }, event.timeStamp);
}

$("trigger").onclick = (event) => press(status.case?.next_place, false, event);
$("repeat").onclick = telling((event) => {
  const last = lastSite();
  if (last && status.instrument.folder) return ask("repeat-site", { case: last.case, number: last.number });
  return last && press(last, true, event);
});

// The page itself renews a short lease, so the light ends when the page is closed or hidden.
function startPreview() {
  const mine = (lease = {});
  say($("preview"), "End preview");
  (async () => {
    try {
      while (lease === mine) {
        await ask("preview", { lease_s: 1.5 });
        await new Promise((resolve) => setTimeout(resolve, RENEW_MS));
      }
    } catch (error) {
      if (lease !== mine) return;
      endPreview();
      toast(error.message);
    }
  })();
}

export function endPreview() {
  if (!lease) return;
  lease = null;
  say($("preview"), "Live preview");
  ask("preview", { lease_s: 0 }).catch(() => {}); // the lease runs out by itself
}

$("preview").onclick = () => (lease ? endPreview() : startPreview());
document.addEventListener("visibilitychange", () => document.hidden && endPreview());

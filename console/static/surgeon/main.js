// The surgeon's page.
import { ask, follow, setup } from "../api.js";
import { $, button, draw, h, reportLink, say, set, shape } from "../dom.js";
import { closeDialog } from "../forms.js";
import { arm, mustArm, showHeader, startHeader } from "../header.js";
import { dueBeforeSite, placeOf, Reading } from "../reading.js";
import { closeButton, confirmForm, faceMap, specimenButtons, specimenName } from "../specimen.js";
import { Watched } from "../watch.js";
import { placeName } from "../words.js";
import { startPedal, typing } from "./pedal.js";
import { startPicker } from "./picker.js";
import { muted, play } from "./sounds.js";
import { obstacle, stageOf } from "./stage.js";

const RESULT_STAYS_MS = 120_000;

let status = null;
let lost = null;
/** After an outcome, the next site is unknown until a heartbeat has counted it. */
let awaited = 0;
/** The earlier site that the next press measures again. */
let repeat = null;

const summary = new Watched((code) => ask("get-case", { case: code }), show);
const reading = new Reading((now) => {
  if (now) play(now.result ?? now.phase);
  show();
});

const free = () => Boolean(status) && !reading.busy && status.last_number >= awaited;

async function press() {
  if (!free()) return play(status ? "ignored" : "lost");
  if (obstacle(status)) {
    reading.clear();
    return play("no-result");
  }
  const command = { place: repeat ?? status.case.next_place, repeat: repeat !== null };
  await reading.press(status, command);
}

/** In the demo one click does both presses of an infrared probe: the tip check, then the site. */
async function probeSpot() {
  await press();
  if (reading.now?.phase === "checked") await press();
}

function hear(type, body) {
  if (type === "status") {
    const [was, now] = [status?.case?.next_place, body.case?.next_place];
    [status, lost] = [body, null];
    if (was?.case !== now?.case) summary.forget();
    if (was?.case !== now?.case || was?.specimen !== now?.specimen || !body.case?.confirmed) {
      repeat = null;
      if (!reading.busy) reading.clear();
    }
    if (body.case) summary.want(body.case.case, body.case.revision, body.case.confirmed);
    if (setup.patches && !$("picker").hasChildNodes()) startPicker(free, probeSpot);
  } else if (type === "lost") {
    if (status) play("lost");
    [status, lost, awaited, repeat] = [null, body, 0, null];
    summary.forget();
    closeDialog();
  } else if (type === "started") {
    repeat = null;
    if (status) status.activity = "measuring";
  } else if (type === "outcome") {
    awaited = body.number;
    if (body.site) summary.want(body.site.case, body.id);
  }
  reading.hear(type, body);
  if (type !== "preview-spectrum") show();
}

function show() {
  const ageMs = performance.now() - reading.now?.sinceMs;
  const voided = summary.value?.measurements.some((each) => each.id === reading.now?.id && each.void);
  if (!reading.busy && (ageMs > RESULT_STAYS_MS || voided)) return reading.clear();
  showHeader(status);
  showStage(ageMs);
  showNext();
  showCase(status?.case?.confirmed ? summary.value : null);
  set($("picker"), "hidden", !(setup.patches && status?.case?.confirmed));
  set(document.body.dataset, "pedal", free() && !obstacle(status) ? "ready" : "blocked");
}

function showStage(ageMs) {
  const unavailable = { state: "unavailable", shape: "lost", word: "Unavailable", detail: lost };
  const stage = status ? stageOf(status, reading.now) : lost && unavailable;
  if (!stage) return;
  set($("stage").dataset, "state", stage.state);
  draw($("stage"), stage, () => [
    shape(stage.shape),
    h("h1", { class: stage.word.length > 12 && "long" }, stage.word),
    stage.action && h("p", { class: "action" }, stage.action),
    stage.shape === "probe" && stage.site && progress(stage.seconds),
    stage.site && h("p", { class: "site" }, stage.site, h("span", { id: "age", "aria-hidden": "true" })),
    stage.detail && h("p", { class: "detail" }, stage.detail),
    stage.state === "unconfirmed" && confirmForm(status.case.case),
    stage.state === "disarmed" && button("Arm laser", arm, { class: "primary" }),
  ]);
  if (stage.aged && $("age")) say($("age"), ageMs < 1000 ? " · now" : ` · ${Math.floor(ageMs / 1000)} s ago`);
}

/** Exposure goes on until the signal is good, so the bar slows near its end and never fills. */
function progress(seconds) {
  const bar = h("div");
  if (seconds) {
    const shares = [{ scale: "0 1" }, { scale: "0.7 1", offset: 0.25, easing: "ease-out" }, { scale: "0.98 1" }];
    bar.animate(shares, { duration: seconds * 4000, fill: "forwards" });
  }
  return h("div", { class: "progress", role: "progressbar", "aria-label": "Exposure" }, bar);
}

function deaf() {
  if (setup.patches) return "";
  if (!document.hasFocus()) return "The pedal is off: click this window";
  if (typing()) return "The pedal is off while a form is open";
  return muted() ? "Sound is off: click this window" : "";
}

function planIsMet() {
  const name = status.case.next_place.specimen;
  const specimen = summary.value?.specimens.find((each) => each.name === name);
  return specimen?.faces.every((face) => face.sites >= face.planned);
}

function showNext() {
  const open = status?.case?.confirmed && status.case;
  const now = reading.now;
  const shown = now?.phase === "done";
  const blocked = open && shown && obstacle(status);
  const state = open && {
    place: status.last_number < awaited || reading.busy ? null : (repeat ?? open.next_place),
    warning: blocked ? [blocked.word, blocked.action].filter(Boolean).join(". ") : deaf(),
    tip: shown && !setup.patches && Boolean(dueBeforeSite(status)),
    again: shown && now.id && now.result !== "no-result" && !repeat && now.site,
    repeating: repeat !== null,
    lead: repeat ? "Again: " : planIsMet() ? "Plan complete. Extra: " : "Next: ",
    arming: shown && mustArm(status),
  };
  const setRepeat = (site) => () => {
    repeat = site && placeOf(site);
    show();
  };
  draw($("next"), state, () => state?.place && [
    h("p", {},
      h("span", { class: "muted" }, state.tip && "Wipe the tip; press in the air. ", state.lead),
      h("strong", {}, placeName(state.place))),
    state.again && button(`Repeat site ${state.again.number}`, setRepeat(state.again)),
    state.repeating && button("Do not repeat", setRepeat(null)),
    state.arming && button("Arm laser", arm, { class: "primary" }),
    state.warning && h("p", { class: "warning" }, state.warning),
  ]);
}

function showCase(shown) {
  const opening = shown?.header.opening;
  const code = status?.case?.case;
  draw($("identity"), [code, opening], () =>
    [["Case", code], ["Patient", opening?.patient], ["Organ", opening?.organ], ["Side", opening?.side]]
      .map(([name, value]) => value && h("p", {}, h("span", { class: "muted" }, `${name} `), value)));
  draw($("specimen"), shown && [shown.specimens, shown.next_place], () => shown?.next_place && specimenPanel(shown));
}

function specimenPanel(shown) {
  const { case: code, specimen: name } = shown.next_place;
  const current = shown.specimens.find((specimen) => specimen.name === name);
  const done = current.faces.filter((face) => face.sites >= face.planned).length;
  // The other specimens stay in view with their worst finding, so no positive goes out of sight.
  const other = (specimen) => {
    const faces = (state) => specimen.faces.filter((face) => face.state === state).length;
    const worst = ["positive", "unresolved", "not-measured"].find(faces);
    const words = worst && ` · ${faces(worst)} ${setup.face_states[worst].toLowerCase()}`;
    const first = specimen.faces.find((face) => face.sites < face.planned) ?? specimen.faces[0];
    return button([worst === "positive" && shape("tumour"), specimenName(specimen), words],
      () => ask("select-face", { case: code, specimen: specimen.name, face: first.face }));
  };
  return [
    h("div", { class: "bar" },
      h("h2", {}, specimenName(current)),
      h("span", { class: "muted end" }, `${done} of ${current.faces.length} faces measured`)),
    faceMap(shown, current),
    shown.specimens.length > 1 &&
      h("div", { class: "bar others" }, shown.specimens.filter((each) => each !== current).map(other)),
    h("div", { class: "bar" }, specimenButtons(shown), reportLink("Report", "case", code), closeButton(shown)),
  ];
}

// Nobody touches the keyboard for minutes, and the screen must not sleep meanwhile.
const stayAwake = () => navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", stayAwake);
stayAwake();

startHeader();
startPedal(press);
follow(hear);

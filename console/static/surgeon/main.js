// The surgeon's page.
import { ask, follow, setup } from "../api.js";
import { $, button, draw, h, reportLink, say, set, shape } from "../dom.js";
import { closeDialog } from "../forms.js";
import { arm, armWords, mustArm, noteListed, showHeader, startHeader } from "../header.js";
import { dueBeforeSite, LastPress } from "../press.js";
import { closeButton, confirmForm, faceMap, facesOf, specimenButtons, specimenName } from "../specimen.js";
import { Watched } from "../watch.js";
import { count, placeName } from "../words.js";
import { startPedal, typing } from "./pedal.js";
import { showSpot, startPicker } from "./picker.js";
import { muted, play } from "./sounds.js";
import { obstacle, stageOf } from "./stage.js";

let status = null;
let lost = null;

const summary = new Watched((code) => ask("get-case", { case: code }), show);
const lastPress = new LastPress(show, (news) => status?.case && play(news));

const free = () => Boolean(status) && !lastPress.busy;

/** The daemon judges every press in a case, so that every screen learns of a refusal. */
function press(atMs) {
  if (!free() || status.instrument.folder) return play(status ? "ignored" : "lost");
  if (!status.case) return play("no-result");
  return lastPress.press(status, { place: status.case.next_place }, atMs);
}

/** In the demo one click does both presses of an infrared probe: the tip check, then the site. */
async function probeSpot() {
  await press();
  await lastPress.settled();
  if (lastPress.now?.phase === "checked") await press();
}

function hear(type, body) {
  if (type === "status") {
    if (status?.case?.case !== body.case?.case) summary.forget();
    [status, lost] = [body, null];
    if (body.case) summary.want(body.case.case, body.case.revision, body.case.confirmed);
    if (setup.patches && !$("picker").hasChildNodes()) startPicker(free, probeSpot);
    showSpot(body.spot);
  } else if (type === "lost") {
    if (status) play("lost");
    [status, lost] = [null, body];
    summary.forget();
    closeDialog();
  }
  lastPress.hear(type, body);
}

function show() {
  showHeader(status);
  if (status?.instrument.folder) set($("pedal-key"), "hidden", true);
  showStage();
  showNext();
  showCase(status?.case?.confirmed ? summary.value : null);
  set($("picker"), "hidden", !(setup.patches && status?.case?.confirmed));
  set(document.body.dataset, "pedal", free() && !obstacle(status) ? "ready" : "blocked");
}

function showStage() {
  const ageS = lastPress.now?.age_s ?? 0;
  const unavailable = { state: "unavailable", shape: "lost", word: "Unavailable", detail: lost };
  const stage = status ? stageOf(status, lastPress.now) : lost && unavailable;
  if (!stage) return;
  set($("stage").dataset, "state", stage.state);
  draw($("stage"), stage, () => [
    shape(stage.shape),
    h("h1", { class: stage.word.length > 12 && "long" }, stage.word),
    stage.action && h("p", { class: "action" }, stage.action),
    stage.shape === "probe" && stage.site && progress(stage.seconds, ageS),
    stage.site && h("p", { class: "site" }, stage.site, h("span", { id: "age", "aria-hidden": "true" })),
    stage.detail && h("p", { class: "detail" }, stage.detail),
    stage.state === "unconfirmed" && confirmForm(status.case.case),
    stage.state === "disarmed" && button("Arm laser", arm, { class: "primary" }),
    stage.closed && reportLink("Report of the last case", "case", stage.closed),
  ]);
  if (stage.aged && $("age")) say($("age"), ageS < 1 ? " · now" : ` · ${Math.floor(ageS)} s ago`);
}

/** Exposure goes on until the signal is good, so the bar slows near its end and never fills. */
function progress(seconds, ageS) {
  const bar = h("div");
  if (seconds) {
    const shares = [{ scale: "0 1" }, { scale: "0.7 1", offset: 0.25, easing: "ease-out" }, { scale: "0.98 1" }];
    bar.animate(shares, { duration: seconds * 4000, delay: -ageS * 1000, fill: "forwards" });
  }
  return h("div", { class: "progress", role: "progressbar", "aria-label": "Exposure" }, bar);
}

function deaf() {
  if (setup.patches) return "";
  if (status.instrument.folder) return muted() ? "Sound is off: click this window" : "";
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
  const now = lastPress.now;
  const shown = now?.phase === "done";
  const blocked = open && shown && obstacle(status);
  const { next_place: next, last_place: last } = open || {};
  const state = open && {
    place: lastPress.busy ? null : next,
    // The large panel may be giving the same advice already.
    warning: status.obstacle && blocked ? (blocked.action === now.action ? "" : `${blocked.word}. ${blocked.action}`) : deaf(),
    tip: shown && !setup.patches && now.refusal?.code !== "dirty-tip" && Boolean(dueBeforeSite(status)),
    again: !open.repeating && last && last.number !== next.number && (now?.measurement || last.specimen === next.specimen) && last.number,
    repeating: open.repeating,
    lead: open.repeating ? "Again: " : planIsMet() ? "Plan complete. Extra: " : "Next: ",
    notice: open.notice,
    arming: shown && mustArm(status) && armWords(status),
  };
  const setRepeat = (number) => () => ask("repeat-site", { case: next.case, number });
  draw($("next"), state, () => state?.place && [
    h("p", {},
      h("span", { class: "muted" }, state.tip && "Wipe the tip; press in the air. ", state.lead),
      h("strong", {}, placeName(state.place))),
    state.again && button(`Repeat site ${state.again}`, setRepeat(state.again)),
    state.repeating && button("Do not repeat", setRepeat(null)),
    state.arming && button(state.arming, arm, { class: "primary" }),
    state.warning && h("p", { class: "warning" }, state.warning),
    state.notice && h("p", { class: "warning notice" }, state.notice),
  ]);
}

function showCase(shown) {
  noteListed(shown?.measurements);
  const opening = shown?.header.opening;
  const code = status?.case?.case;
  const positives = shown ? facesOf(shown, ({ state }) => state === "positive") : [];
  draw($("positives"), positives, () => positives.length > 0 && [
    h("strong", {}, shape("tumour"), " ", count(positives.length, "positive face")),
    positives.map(({ specimen, face, settled }) => h("span", {}, `${specimen} ${face}`, settled && " (re-excised)")),
  ]);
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
      h("span", { class: "muted end" }, `${done} of ${count(current.faces.length, "face")} measured`)),
    faceMap(shown, current),
    shown.specimens.length > 1 &&
      h("div", { class: "bar others" }, shown.specimens.filter((each) => each !== current).map(other)),
    h("div", { class: "bar" }, specimenButtons(shown), reportLink("Report", "case", code), closeButton(code)),
  ];
}

// Nobody touches the keyboard for minutes, and the screen must not sleep meanwhile.
const stayAwake = () => navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", stayAwake);
stayAwake();

startHeader();
startPedal(press);
follow(hear);

// The Models tab: train, read the figures, approve, put to use, roll back, and compare.
import { ask, call, setup, upload } from "../api.js";
import { $, button, draw, h, reportLink, row, set, shape, table, telling } from "../dom.js";
import { dialog, dismiss, field, panel, reasonField, remark, tick } from "../forms.js";
import { Watched } from "../watch.js";
import { capital, count, placeName, plain, scopeWords, when } from "../words.js";
import { figures } from "./results.js";

const STATES = { candidate: "Candidate", approved: "Approved", active: "In use", retired: "Retired" };

let status = null;

const shelf = new Watched(async () => {
  const training = await call("training"); // first, so that a finished model is in the list
  return { training, ...(await ask("list-models")) };
}, showShelf);

export function show(newest) {
  status = newest;
  draw($("method"), null, () => setup.methods.map((method) => h("option", {}, method)));
  set($("scan-list-choice"), "hidden", status.instrument.modality !== "qcl");
  // Another window, or the command line, may add or approve a model at any time.
  const polling = Math.floor(performance.now() / (shelf.value?.training.state === "running" ? 500 : 2000));
  shelf.want(status.model?.hash, Boolean(status.case), polling);
}

export const leave = () => shelf.stale();

async function change(request) {
  await request;
  shelf.stale();
  show(status);
}

const chosen = () =>
  ({ organ: $("train-organ").value, scan_list: Number($("scan-list").value) || null, sites_per_face: Number($("train-sites").value) || 3 });

$("train").onclick = telling(() => change(call("train", { method: $("method").value, ...chosen() })));

const uploading = (action, more) => telling(async ({ target }) => {
  const [file] = target.files;
  if (file) await change(upload(action, file, more)).finally(() => (target.value = ""));
});
$("model-file").onchange = uploading("add-model");

function showShelf(value) {
  if (!value) return;
  const { training, models } = value;
  const { state, job, detail } = training;
  const locked = Boolean(status.case);
  $("train").disabled = state === "running" || locked;
  draw($("training"), [state, job, detail], () => ({
    running: `${job === "train" ? "Training" : "Testing"} ${detail}…`,
    done: [shape("ok"), job === "train" ? " Trained. Read its report below." : ` Tested ${detail}. Read its report on new cases below.`],
    failed: h("span", { class: "problem" }, plain(detail)),
  })[state]);
  draw($("shelf"), [value, locked], () => [
    locked && h("p", { class: "warning" }, "A case is open. Close it to train or change a model."),
    models.toReversed().map((entry) => card(entry, value, locked)),
  ]);
}

/** How faces and specimens would read. A model of version 1 does not say. */
function faceWords({ validation }) {
  const share = (name) => `${(100 * validation[name]).toFixed(name.endsWith("missed") ? 1 : 0)}%`;
  const plans = { face: `face of ${count(validation.sites_per_face, "site")}`, specimen: `specimen of ${count(validation.faces, "such face")}` };
  return validation.sites_per_face == null ? [] : Object.entries(plans).map(([unit, plan]) =>
    `A clean ${plan} is cleared ${share(`clean_${unit}_cleared`)} of the time, left unresolved ${share(`clean_${unit}_unresolved`)} ` +
    `and called positive ${share(`clean_${unit}_flagged`)}. One with tumour under one site is missed ${share(`involved_${unit}_missed`)} of the time, ` +
    `and the study cannot rule out ${share(`involved_${unit}_missed_at_most`)}.`);
}

function card({ name, card: model, added, state, approved_by, scope }, { models, reported, previous, training }, locked) {
  const key = { model: model.hash };
  const barred = model.bench_only || (model.assume_independent && "It was trained without patient codes, so it cannot be approved.");
  const known = Object.entries(setup.model_figures).filter(([figure]) => model.validation[figure] != null);
  const named = (entry) => `${entry.name} (${entry.card.hash.slice(0, 12)})`;
  const title = named({ name, card: model });
  const earlier = models.find((other) => other.card.hash === previous);
  const approve = () =>
    dialog(`Approve ${title} for cases`,
      [
        remark("Your name goes on every case report that uses it. Read its validation report first."),
        ...faceWords(model).map((text) => remark(text)),
        field("Organs, with commas between", "organs", { value: (scope ?? model).organs.join(", "), maxlength: 2000 }),
        field("Your name", "by", { required: true }),
        tick("It may be used on living tissue", "living", (scope ?? model).living),
      ],
      "Approve model", ({ by, organs, living }) =>
        change(ask("approve-model", { ...key, by, organs: organs.split(/[,;]/).filter((organ) => organ.trim()), living: Boolean(living) })));
  const retire = () =>
    dialog(`Retire ${title}`, [remark("A retired model can never be used again."), reasonField()],
      "Retire model", ({ reason }) => change(ask("retire-model", { ...key, reason })));
  const rollBack = () =>
    dialog(`Roll back to ${named(earlier)}`, [remark(`It will score in place of ${title}, which stays approved.`)],
      "Roll back", () => change(ask("activate-model")));
  return h("section", { class: "card", "data-state": state },
    h("div", { class: "bar" },
      h("h2", {}, name),
      h("span", { class: `chip ${state}` }, STATES[state]),
      model.simulated && h("span", { class: "chip" }, "Simulated"),
      h("span", { class: "muted end" },
        [model.method, model.hash.slice(0, 12), model.parent && `adapted from ${model.parent.slice(0, 12)}`, `added ${when(added)}`, approved_by && `approved by ${approved_by}`].filter(Boolean).join(" · "))),
    state !== "retired" && [
      h("p", {}, scope ? `Approved for: ${scopeWords(scope)}.` : `Trained on: ${scopeWords(model)}.`),
      figures(known.map(([figure, words]) => [words, `${Math.round(100 * model.validation[figure])}%`])),
      faceWords(model).map((text) => h("p", {}, text)),
      known.length > 0 && h("p", { class: "muted" },
        `On held-out ${model.assume_independent ? "spectra" : "patients"}. These are estimates; the validation report gives their intervals.`),
      [barred, ...model.warnings].map((text) => text && h("p", { class: "warning" }, text)),
    ],
    h("div", { class: "bar" },
      state === "candidate" && !barred && button("Approve", approve, { class: "primary" }),
      state === "approved" && button("Use this model", () => change(ask("activate-model", key)), { class: "primary", disabled: locked }),
      reported.includes(model.hash)
        ? reportLink("Validation report", "model", model.hash)
        : h("label", { class: "inline" }, "Add its validation report",
          h("input", { type: "file", accept: ".html", onchange: uploading("add-report", key) })),
      state !== "retired" && button("Test on new cases", () => change(call("validate", { ...key, ...chosen() })),
        { disabled: locked || training.state === "running" }),
      training.validated.includes(model.hash) && reportLink("Report on new cases", "cohort", model.hash),
      scope && state !== "retired" && button("Change approval", approve),
      approved_by && button("Compare with pathology", () => compare(key)),
      state === "active" && earlier && button("Roll back", rollBack, { disabled: locked }),
      state !== "retired" && button("Retire", retire, { class: "quiet end", disabled: locked })));
}

async function compare(key) {
  const { counts, missed } = await ask("compare-model", key);
  const outcomes = ["tumour", "non-tumour", "uncertain", "no-result"];
  if (Object.values(counts).some((each) => each.hidden)) outcomes.push("hidden");
  panel("Live results against pathology",
    table(["Sites by pathology", ...outcomes.map((outcome) => setup.results[outcome] ?? "Hidden")],
      Object.entries(counts).map(([label, each]) => row([capital(label), ...outcomes.map((outcome) => each[outcome] ?? 0)]))),
    missed.length > 0 && [
      h("h3", { class: "problem" }, `Tumour was missed at ${count(missed.length, "site")}`),
      h("ul", {}, missed.map(({ site, label }) => h("li", {}, `Case ${site.case}, ${placeName(site)} (${site.code}): ${label.diagnosis}`))),
    ],
    h("div", { class: "bar" }, dismiss("Done")));
}

// The Models tab: train, read the figures, approve, put to use, roll back, and compare.
import { ask, call, setup, upload } from "../api.js";
import { $, button, draw, h, reportLink, row, shape, table, telling } from "../dom.js";
import { dialog, dismiss, field, panel, remark } from "../forms.js";
import { Watched } from "../watch.js";
import { capital, count, placeName, plain, when } from "../words.js";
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
  const polling = shelf.value?.training.state === "running" && Math.floor(performance.now() / 500);
  shelf.want(status.model?.hash, Boolean(status.case), polling);
}

export const leave = () => shelf.stale();

async function change(request) {
  await request;
  shelf.stale();
  show(status);
}

$("train").onclick = telling(() => change(call("train", { method: $("method").value })));
$("model-file").onchange = telling(async ({ target }) => {
  const [file] = target.files;
  if (file) await change(upload("add-model", file)).finally(() => (target.value = ""));
});

function showShelf(value) {
  if (!value) return;
  const { training, models } = value;
  const { state, detail } = training;
  const locked = Boolean(status.case);
  $("train").disabled = state === "running" || locked;
  draw($("training"), [state, detail], () => ({
    running: `Training ${detail}…`,
    done: [shape("ok"), " Trained. Read its report below."],
    failed: h("span", { class: "problem" }, plain(detail)),
  })[state]);
  draw($("shelf"), [value, locked], () => [
    locked && h("p", { class: "warning" }, "A case is open. Close it to train or change a model."),
    models.toReversed().map((entry) => card(entry, value, locked)),
  ]);
}

function card({ name, card: model, added, state, approved_by }, { models, reported }, locked) {
  const key = { model: model.hash };
  const barred = model.bench_only || (model.assume_independent && "It was trained without patient codes, so it cannot be approved.");
  const known = Object.entries(setup.model_figures).filter(([figure]) => model.validation[figure] != null);
  const approve = () =>
    dialog("Approve this model for cases",
      [remark("Your name goes on every case report that uses it. Read its validation report first."), field("Your name", "by", { required: true })],
      "Approve model", ({ by }) => change(ask("approve-model", { ...key, by })));
  const retire = () =>
    dialog("Retire this model", [remark("A retired model can never be used again."), field("Reason", "reason", { required: true })],
      "Retire model", ({ reason }) => change(ask("retire-model", { ...key, reason })));
  return h("section", { class: "card", "data-state": state },
    h("div", { class: "bar" },
      h("h2", {}, name),
      h("span", { class: `chip ${state}` }, STATES[state]),
      model.simulated && h("span", { class: "chip" }, "Simulated"),
      h("span", { class: "muted end" },
        [model.method, model.hash.slice(0, 12), `added ${when(added)}`, approved_by && `approved by ${approved_by}`].filter(Boolean).join(" · "))),
    state !== "retired" && [
      figures(known.map(([figure, words]) => [words, `${Math.round(100 * model.validation[figure])}%`])),
      known.length > 0 && h("p", { class: "muted" },
        `On held-out ${model.assume_independent ? "spectra" : "patients"}. These are estimates; the validation report gives their intervals.`),
      [barred, ...model.warnings].map((text) => text && h("p", { class: "warning" }, text)),
    ],
    h("div", { class: "bar" },
      state === "candidate" && !barred && button("Approve", approve, { class: "primary" }),
      state === "approved" && button("Use this model", () => change(ask("activate-model", key)), { class: "primary", disabled: locked }),
      reported.includes(model.hash) && reportLink("Validation report", "model", model.hash),
      approved_by && button("Compare with pathology", () => compare(key)),
      state === "active" && models.some((other) => other.state === "approved") &&
        button("Roll back", () => change(ask("activate-model")), { disabled: locked }),
      state !== "retired" && button("Retire", retire, { class: "quiet end", disabled: locked })));
}

async function compare(key) {
  const { counts, missed } = await ask("compare-model", key);
  const outcomes = ["tumour", "non-tumour", "uncertain", "no-result"];
  if (Object.values(counts).some((each) => each.hidden)) outcomes.push("hidden");
  panel("Live results against pathology",
    table(["Pathology", ...outcomes.map((outcome) => setup.results[outcome] ?? "Hidden")],
      Object.entries(counts).map(([label, each]) => row([capital(label), ...outcomes.map((outcome) => each[outcome] ?? 0)]))),
    missed.length > 0 && [
      h("h3", { class: "problem" }, `Tumour was missed in ${count(missed.length, "measurement")}`),
      h("ul", {}, missed.map(({ site, label }) => h("li", {}, `Case ${site.case}, ${placeName(site)} (${site.code}): ${label.diagnosis}`))),
    ],
    h("div", { class: "bar" }, dismiss("Done")));
}

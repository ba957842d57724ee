// The Labels tab: the worklist out, and the pathologist's sheet back in after a dry run.
import { post, upload } from "../api.js";
import { $, button, download, draw, h, put, row, shape, table, telling } from "../dom.js";
import { count, title } from "../words.js";
import { figures } from "./results.js";

const MEANINGS = { "": "Choose…", tumour: "Tumour", "non-tumour": "Non-tumour", excluded: "Leave out of training" };
const LISTED = 200;

/** Each detailed diagnosis in this sheet that is new, and what the user says it means. */
let meanings = new Map();
let sheet = null;
let turn = 0;

export function show() {}

$("worklist").onclick = telling(async () => {
  const csv = await (await post("worklist", { pending_only: $("pending-only").checked })).blob();
  download(new Blob(["\ufeff", csv]), "worklist.csv"); // the mark tells Excel that this is UTF-8
});

$("sheet").onchange = () => {
  [sheet, meanings] = [$("sheet").files[0], new Map()];
  put($("dry-run"));
  showMeanings();
  send(true);
};
// Or choosing the same file again, once mended, would not count as a change.
$("sheet").onclick = () => ($("sheet").value = "");
$("amend").onchange = () => send(true);

async function send(dry_run) {
  if (!sheet) return;
  const mine = ++turn;
  const chosen = Object.fromEntries([...meanings].filter(([, meaning]) => meaning));
  const options = { meanings: chosen, amend: $("amend").checked, dry_run };
  try {
    const report = await upload("labels", sheet, { options });
    if (mine !== turn) return;
    if (report.stored) [sheet, meanings, $("sheet").value] = [null, new Map(), ""];
    for (const diagnosis of report.unknown_diagnoses) meanings.set(diagnosis, "");
    showMeanings();
    put($("dry-run"), outcome(report));
  } catch (error) {
    if (mine === turn) put($("dry-run"), h("p", { class: "problem", role: "alert" }, error.message));
  }
}

function showMeanings() {
  draw($("meanings"), [...meanings.keys()], () => meanings.size > 0 && [
    h("h3", {}, "What do these diagnoses mean? Your answers are remembered."),
    h("div", { class: "meanings" }, [...meanings.keys()].map(meaningField)),
  ]);
}

function meaningField(diagnosis) {
  const onchange = (event) => {
    meanings.set(diagnosis, event.target.value);
    send(true);
  };
  return h("label", {}, diagnosis,
    h("select", { onchange }, Object.entries(MEANINGS).map(([value, words]) => h("option", { value }, words))));
}

function outcome(report) {
  const changes = report.new + report.amended;
  if (report.stored) {
    return h("p", { role: "status" }, shape("ok"), ` Stored ${count(changes, "label")}. `,
      h("a", { href: "#models" }, "Train a model"));
  }
  const problems = report.problems.filter(({ kind }) => kind !== "unknown-diagnosis");
  return [
    figures([["new", report.new], ["amended", report.amended], ["unchanged", report.unchanged], ["still pending", report.pending]]),
    problems.length > 0 && [
      h("p", { class: "problem", role: "alert" }, `Mend ${count(problems.length, "row")} in the sheet, then choose it again. Nothing is stored.`),
      table(["Line", "Problem", ""], problems.slice(0, LISTED).map(({ line, kind, detail }) => row([line, title(kind), detail]))),
      problems.length > LISTED && h("p", { class: "muted" }, `The first ${LISTED} are listed.`),
    ],
    h("div", { class: "bar" },
      button(`Import ${count(changes, "label")}`, () => send(false), { class: "primary", disabled: report.problems.length > 0 || !changes })),
  ];
}

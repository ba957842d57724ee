// The stored measurements under the plot: to show, select, name, note and void.
import { ask } from "../api.js";
import { $, button, h, put, row, table, telling } from "../dom.js";
import { dialog, field } from "../forms.js";
import { noteListed } from "../header.js";
import { Watched } from "../watch.js";
import { placeName, when } from "../words.js";
import { annotating, remarksCell, resultCell } from "./results.js";
import { traces } from "./traces.js";

const PAGE = 12;

let status = null;
let before = null;

const records = new Watched(
  (below) => ask("list-measurements", { newest_first: true, limit: PAGE, before: below }),
  (page) => {
    traces.update(page?.measurements ?? []);
    noteListed(page?.measurements);
    drawRecords();
    if (!traces.main && page?.measurements.length) traces.showStored(page.measurements[0]).catch(() => {});
  },
);
traces.addEventListener("change", drawRecords);

export function showRecords(newest) {
  status = newest;
  records.want(before, status.last_number, status.revision, status.case?.revision);
}

export const forgetRecords = () => records.stale();

const rename = ({ id, number, sample_id }) =>
  dialog(`Name measurement ${number}`, [field("Sample name", "name", { required: true, value: sample_id })],
    "Name it", ({ name }) => ask("name-sample", { measurement: id, name }));

function line(each) {
  const { id, number, site } = each;
  const quiet = (key) => ({ class: "quiet", "data-key": `${key} ${number}` });
  const current = { "aria-current": id === traces.main?.measurement?.id && "true" };
  const simulated = each.simulated && !status.instrument.simulated && h("div", { class: "muted" }, "Simulated data");
  const remarks = [simulated, ...remarksCell(each)].filter(Boolean);
  const cells = [
    h("input", {
      type: "checkbox",
      checked: traces.selected.has(id),
      "aria-label": `Select measurement ${number}`,
      "data-key": `select ${number}`,
      onchange: telling(({ target }) => (target.checked ? traces.select(each) : traces.deselect(id))),
    }),
    button(number, () => traces.showStored(each), { ...quiet("show"), title: "Show this spectrum" }),
    when(each.time),
    site ? [`${site.case}: `, h("span", { class: "place" }, placeName(site))] : (each.sample_id ?? "Bench"),
    resultCell(each),
    !each.reason && !each.void && each.score?.toFixed(2), // beside those, a score would read as a call
    h("div", { class: "bar" }, !site && button("Name", () => rename(each), quiet("name")), annotating(each, `measurement ${number}`)),
  ];
  return [
    row(cells, current),
    remarks.length > 0 && h("tr", { class: "remarks", ...current }, h("td", { colspan: 2 }), h("td", { colspan: 5 }, remarks)),
  ];
}

function drawRecords() {
  const page = records.value?.measurements ?? [];
  const turn = (to) => () => {
    before = to;
    showRecords(status);
  };
  const action = (label, act) => button(label, act, { class: "quiet", "data-key": label });
  const oldest = page.at(-1)?.number;
  // A measurement that ended before it had a spectrum cannot be selected.
  const selectPage = () => Promise.allSettled(page.filter((each) => !each.void).map((each) => traces.select(each)));
  put($("records"), page.length > 0 && [
    h("div", { class: "bar" },
      h("h2", {}, "Measurements"),
      action("Select these", selectPage),
      traces.selected.size > 0 && action("Select none", () => traces.deselect(...traces.selected.keys())),
      h("span", { class: "end" }),
      before && action("Newest", turn(null)),
      oldest > 1 && action("Older", turn(oldest))),
    table(["", "No.", "Time", "Sample", "Result", "Score", ""], page.map(line)),
  ]);
}

// The map of faces, and the forms of an open case. Both pages use them.
import { ask, setup } from "./api.js";
import { button, h, shape, telling } from "./dom.js";
import { choice, dialog, field, form, remark } from "./forms.js";
import { capital, count } from "./words.js";

const SHAPES = {
  positive: "tumour",
  unresolved: "uncertain",
  "not-measured": "empty",
  "none-detected": "non-tumour",
  collected: "recorded",
};

export function specimenName({ name, plan }) {
  const shave = plan.reexcises;
  return shave
    ? `${name}: re-excision of ${shave.specimen} ${shave.face}`
    : `${capital(plan.kind)} ${name}`;
}

function coverage({ state, sites, planned }) {
  if (state === "none-detected" || state === "collected") return `at ${count(sites, "site")}`;
  return sites > planned ? count(sites, "site") : `${sites} of ${count(planned, "site")}`;
}

/** In an open case, a tap on a face sends the probe there. */
export function faceMap(summary, specimen) {
  const next = summary.next_place;
  const tile = (face) => {
    const at = { specimen: specimen.name, face: face.face };
    const isNext = next?.specimen === at.specimen && next.face === at.face;
    return h("button",
      {
        class: `face ${SHAPES[face.state]}`,
        "data-face": face.face,
        "data-state": face.state,
        "aria-current": isNext && "true",
        disabled: !next,
        onclick: telling(() => ask("select-face", { case: next.case, ...at })),
      },
      h("span", { class: "name" }, capital(face.face), isNext && h("small", {}, "next")),
      shape(SHAPES[face.state]),
      h("strong", {}, setup.face_states[face.state]),
      h("span", { class: "sites" }, coverage(face),
        face.reexcised_by.length > 0 && ` · re-excised as ${face.reexcised_by.join(", ")}`));
  };
  return h("div", { class: "faces" }, specimen.faces.map(tile));
}

export const planFields = (faces = setup.faces, sites = 3) => [
  choice("The probe touches", "kind", [
    ["specimen", "An excised specimen"],
    ["cavity", "The cavity wall (living tissue)"],
  ]),
  field("Sites on each face", "sites", { type: "number", min: 1, max: 100, value: sites, required: true }),
  h("div", { class: "wide" },
    field("Faces, with commas between", "faces", { value: faces.join(", "), required: true, maxlength: 2000 })),
];

export const planOf = ({ kind, sites, faces }) => ({
  kind,
  sites_per_face: Number(sites),
  faces: faces.split(/[,;]/).map((face) => face.trim()).filter(Boolean),
});

/** Options for a `choice` of faces, whose values are JSON. */
export const faceOptions = (summary, wanted = () => true) =>
  summary.specimens.flatMap(({ name, faces }) =>
    faces.filter(wanted).map(({ face, state }) => [
      JSON.stringify({ specimen: name, face }),
      `${name} ${face}: ${setup.face_states[state].toLowerCase()}`,
    ]));

export function specimenButtons(summary) {
  const add = (plan) => ask("add-specimen", { case: summary.next_place.case, plan });
  const urgent = (face) => face.state === "positive" && !face.reexcised_by.length;
  const faces = [...faceOptions(summary, urgent), ...faceOptions(summary, (face) => !urgent(face))];
  const reexcise = () =>
    dialog("Re-excision",
      [
        remark("The shave becomes a new specimen, linked to its face. That face keeps its result."),
        h("div", { class: "wide" }, choice("Shaved from", "from", faces)),
        planFields(setup.shave_faces, summary.specimens[0].plan.sites_per_face),
      ],
      "Add re-excision",
      (values) => add({ ...planOf(values), reexcises: JSON.parse(values.from) }));
  const another = () =>
    dialog("Another specimen, or the cavity", planFields(), "Add", (values) => add(planOf(values)));
  return [button("Re-excision", reexcise), button("Add specimen", another)];
}

/** The code is typed, not shown, so that confirming is a real check. */
export const confirmForm = (code) =>
  form(field("Patient's study code", "patient", { required: true }), "Confirm",
    ({ patient }) => ask("confirm-case", { case: code, patient }));

export function closeButton(summary) {
  const { case: code } = summary.header.opening;
  const short = faceOptions(summary, ({ state }) => ["unresolved", "not-measured"].includes(state));
  const warning = short.length > 0 && [
    remark("These faces are not settled:"),
    h("ul", { class: "wide" }, short.map(([, words]) => h("li", {}, words))),
  ];
  return button("Close case", () =>
    dialog(`Close case ${code}?`, [warning, remark("A closed case takes no more measurements.")],
      "Close the case", () => ask("close-case", { case: code })));
}

// Turns the daemon's data into the words of the pages.

const REMEDIES = [
  [/ ?Run `margent calibrate run [^`]*`\./, ""],
  [/ ?See `margent [^`]*`\./, ""],
  [/ \(`margent [^`]*`\)/, ""],
  [/Then run `margent arm`/, "Then arm again"],
  [/Run `margent arm`/, "Arm it first"],
  [/Run `margent model approve`/, "Approve it under Models"],
  [/--recipe bench/, "the bench exposure"],
  [/`([^`]*)`/g, "“$1”"],
];

/** The daemon's remedies name commands. Here there are buttons instead. */
export const plain = (detail) =>
  REMEDIES.reduce((text, [command, words]) => text.replace(command, words), detail);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const title = (name) => capital(name.replaceAll("-", " "));
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const figure = (value) => String(Number(value.toPrecision(3)));
export const units = (text) => text.replaceAll("cm-1", "cm⁻¹");

const DAY_AND_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const when = (time) => DAY_AND_TIME.format(new Date(time));

export const placeName = (place) => `${place.specimen} ${place.face}, site ${place.number}`;

/** A hidden call, and collecting with no model, are both "recorded". */
export const resultOf = (measurement) =>
  measurement.outcome === null || measurement.reason === "no-model"
    ? "recorded"
    : measurement.outcome;

// What the large panel says: one word, one shape, and at most one thing to do.
import { setup } from "../api.js";
import { mustArm } from "../header.js";
import { dueBeforeSite } from "../reading.js";
import { placeName, plain, title } from "../words.js";

/** Why a press cannot measure now, or null. */
export function obstacle(status) {
  if (!status.case) {
    return { state: "no-case", word: "No case open", action: "Open one on the technician's page" };
  }
  if (!status.case.confirmed) {
    const detail = "The service restarted, or the case was left for a while.";
    return { state: "unconfirmed", word: "Confirm the patient", detail };
  }
  if (status.fault) {
    const detail = plain(status.fault.detail);
    return { state: "not-ready", word: "Not ready", action: "Fix the fault, then arm again", detail };
  }
  const failed = status.checks.find((check) => !check.ok);
  if (failed) {
    const action = setup.actions[failed.reason] ?? "Call the technician";
    const wait = failed.reason === "scorer-unavailable" && "Wait a few seconds";
    const detail = plain(failed.detail) || title(failed.name);
    return { state: "not-ready", word: "Not ready", action: wait || action, detail };
  }
  return mustArm(status) ? { state: "disarmed", word: "Laser not armed" } : null;
}

function during(reading, status) {
  const site = reading.site && placeName(reading.site);
  switch (reading.phase) {
    case "pressed":
    case "hold":
      return { state: reading.phase, shape: "probe", word: "Hold still", site, seconds: reading.expected_s };
    case "lift":
      return { state: "lift", shape: "lift", word: "Lift now", site };
    case "checking":
      return { state: "checking", shape: "lift", word: "Checking the tip", action: "Keep it in the air" };
    case "checked":
      return { detail: !dueBeforeSite(status) && "The tip is clean.", ...resting(status) };
  }
  const { result, action, detail } = reading;
  const advice = {
    "no-result": action && { action: action.replace(/\.$/, ""), detail: plain(detail).replace(`${action}.`, "") },
    uncertain: { action: "Treat this site as unresolved" },
    recorded: { detail: status.case.blind ? "Blind study: the result is hidden." : "No model: the spectrum is stored." },
  };
  return { state: result, shape: result, word: setup.results[result], site, aged: true, ...advice[result] };
}

function resting(status) {
  const blocked = obstacle(status);
  if (blocked) return { shape: "wait", ...blocked };
  if (status.activity === "measuring" || status.activity === "procedure") {
    return { state: "busy", shape: "wait", word: "Probe in use", action: "Wait a moment" };
  }
  if (dueBeforeSite(status) && !setup.patches) {
    return { state: "tip-due", shape: "lift", word: "Wipe the tip", action: "Hold it in the air and press the pedal" };
  }
  const action = setup.patches ? "Click a spot on the specimen" : "Touch the tissue and press the pedal";
  return { state: "ready", shape: "probe", word: "Ready", action };
}

export const stageOf = (status, reading) =>
  reading && status.case?.confirmed ? during(reading, status) : resting(status);

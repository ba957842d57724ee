// Each result has a rhythm of its own as well as a pitch. Notes are [hertz, seconds]; 0 is a rest.
const TUNES = {
  hold: [[520, 0.07]],
  lift: [[780, 0.07]],
  ignored: [[260, 0.04]],
  checked: [[520, 0.07], [780, 0.07]],
  tumour: [[988, 0.13], [0, 0.05], [988, 0.13], [0, 0.05], [988, 0.13], [0, 0.05], [988, 0.3]],
  "non-tumour": [[392, 0.55]],
  uncertain: [[587, 0.16], [698, 0.16], [587, 0.16], [698, 0.16]],
  "no-result": [[311, 0.22], [0, 0.06], [208, 0.36]],
  recorded: [[660, 0.09], [0, 0.07], [660, 0.09]],
  lost: [[622, 0.2], [466, 0.2], [311, 0.2], [208, 0.5]],
};

let context;
let freeAt = 0;

const started = () => (context ??= new AudioContext());
// Starting the browser's audio holds the page up for a moment, which the first press must not pay.
setTimeout(started, 400);

// Browsers allow sound only once the page has been touched or a key pressed.
for (const type of ["keydown", "pointerdown", "pointerup"]) {
  addEventListener(type, () => started().resume(), true);
}

export const muted = () => context?.state === "suspended";

export function play(name) {
  // A tune made before the first touch would be kept, and played out of turn.
  if (!context || !TUNES[name] || !navigator.userActivation.hasBeenActive) return;
  // A tune may wait for a short beep to end, but never for long.
  let at = context.currentTime + Math.min(Math.max(freeAt - context.currentTime, 0), 0.15);
  for (const [frequency, seconds] of TUNES[name]) {
    if (frequency) {
      const note = new OscillatorNode(context, { frequency, type: "triangle" });
      const volume = new GainNode(context, { gain: 0 });
      volume.gain.setTargetAtTime(0.5, at, 0.004);
      volume.gain.setTargetAtTime(0, at + seconds - 0.02, 0.008);
      note.connect(volume).connect(context.destination);
      note.start(at);
      note.stop(at + seconds + 0.03);
    }
    at += seconds;
  }
  freeAt = at + 0.05;
}

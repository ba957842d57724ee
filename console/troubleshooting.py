"""Why there was no result, and what to try: the console's help page, which the manual repeats."""

from ..protocol import Reason

ADVICE: dict[Reason, str] = {
    Reason.DEVICE_UNREACHABLE: "A device is unplugged, off, or in use by another program.",
    Reason.DEVICE_TIMEOUT: "A device did not answer in time. Close any dialog in its own program.",
    Reason.DEVICE_GARBLED: "A reply made no sense. Check the port and speed in the settings.",
    Reason.SHORT_FRAME: "Part of a reading is missing.",
    Reason.DEVICE_FAULT: (
        "A device refused a command or raised an alarm. The message names the device."
    ),
    Reason.REPEATED_FRAME: (
        "The detector sent an old reading again. Switch the detector off and on."
    ),
    Reason.INTERLOCK_OPEN: (
        "An interlock opened. Once it is closed, arm again. The laser may need its key turned off"
        " and on."
    ),
    Reason.LIGHT_NOT_OFF: "The laser did not confirm that it is off. Treat it as lit.",
    Reason.WARMING_UP: "The laser was switched on a short while ago.",
    Reason.SOURCE_POWER: "The laser's power is wrong. Check its key, and use a power meter.",
    Reason.DETECTOR_WARM: "The detector is too warm. Check its cooler and its vents.",
    Reason.REFERENCE_UNLOCKED: "The lock-in amplifier lost the laser's trigger.",
    Reason.MODE_HOP: "The power jumped at one wavenumber. If this recurs, take a new background.",
    Reason.SATURATED: "The signal reached the detector's limit. Look for dye or stray light.",
    Reason.LOW_SIGNAL: "The bands are too weak. If contact was good, check the laser and fibres.",
    Reason.AMBIENT_LIGHT: (
        "Room light reached the probe. Turn lamps and infrared navigation cameras away."
    ),
    Reason.PROBE_MOVED: "The spectrum changed during the exposure. A flickering lamp can do this.",
    Reason.ATMOSPHERE: "The water vapour in the beam has changed since the background.",
    Reason.DIRTY_TIP: "Tissue is left on the tip. Let it dry before the next check.",
    Reason.FOLDER_UNREACHABLE: "The watched folder is missing or cannot be read.",
    Reason.UNREADABLE_FILE: (
        "The file is damaged, holds several spectra, or needs a reading option."
    ),
    Reason.REPEATED_FILE: "The file repeats an earlier measurement.",
    Reason.UNKNOWN_SITE: (
        "Several files came at once, or one came just as the site changed or before the patient "
        "was confirmed."
    ),
    Reason.NOT_CALIBRATED: "This instrument has no calibration with this probe.",
    Reason.CALIBRATION_EXPIRED: "The calibration is too old, or the computer's clock is wrong.",
    Reason.BACKGROUND_DUE: (
        "The background is too old or lacks the model's wavenumbers, or the source has brightened."
    ),
    Reason.CHECK_DUE: "The daily check is missing or too old.",
    Reason.CHECK_FAILED: "The last check failed. The Calibration tab shows why, and the remedy.",
    Reason.DRIFT: "The wavenumber axis has moved, or is not the one that the model learnt.",
    Reason.NO_MODEL: "The spectrum was stored and not scored, which pages show as Recorded.",
    Reason.MODEL_MISMATCH: "The model needs another kind of spectrum, range or correction.",
    Reason.NOT_FINITE: "The spectrum has missing values.",
    Reason.FLAT_SPECTRUM: "The spectrum has no bands. The probe may be blocked.",
    Reason.UNLIKE_TISSUE: (
        "The spectrum is unlike the model's training tissue. If this recurs on clean tissue, "
        "the model may not suit this organ or instrument."
    ),
    Reason.BLOOD: "Blood hides the tissue.",
    Reason.CHAR: (
        "The tissue is burnt. An infrared detector that is losing its cooling can look the same."
    ),
    Reason.DYE: "Dye or ink hides the tissue.",
    Reason.STOPPED: "Someone pressed STOP or Esc. Arm the laser again.",
    Reason.DEADLINE: "The answer came too late. If this recurs, close other programs.",
    Reason.INTERRUPTED: "The computer stalled or slept, or the daemon ended. Close other programs.",
    Reason.DOSE_LIMIT: (
        "Living tissue may get no more light yet. The message says how long to wait, "
        "or that waiting will not help."
    ),
    Reason.SCORER_UNAVAILABLE: "The scoring process is restarting, which takes a few seconds.",
    Reason.STORAGE: "The journal cannot be written. Free some space, and check the disk.",
    Reason.REPLAY_FINISHED: "A daemon that replays a table has used all its spectra.",
    Reason.INTERNAL_ERROR: "margent itself failed. Keep daemon.log from the data folder.",
}

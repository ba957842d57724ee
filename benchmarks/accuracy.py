"""Every method on every public set that has tumour labels, as a Markdown table.

Each set's rows are what `margent evaluate` prints for it with default options.
"""

import os
from pathlib import Path

from margent.classifier import Study, compare
from margent.spectra import read

DATA = Path(os.environ.get("MARGENT_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
SETS = {
    "raman-mouse-colon": {"modality": "raman", "tumour": "adenoma,carcinoma"},
    "ftir-brain-atr": {"modality": "ftir", "tumour": "astrocytoma,glioblastoma"},
    "raman-liver": {"modality": "raman", "tumour": "tumour", "assume_independent": True},
}
SHARES = {
    "balanced_accuracy": "Balanced accuracy",
    "missed": "Tumour missed",
    "false_alarms": "False alarms",
    "decided": "Decided",
}


def tissue(name):
    return read(DATA / "tissue" / name / "spectra.csv")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    row("Set", "Method", "AUC (95% interval)", *SHARES.values())
    row("---", "---", *["--:"] * (1 + len(SHARES)))
    for name, options in SETS.items():
        study = Study.of(tissue(name), non_tumour="normal", **options)
        title = name + (", **not new patients**" if study.assume_independent else "")
        for trial in compare(study).trials:
            figures = trial.validation.figures
            auc = "{:.3f} ({:.2f}-{:.2f})".format(*figures["auc"])
            row(title, f"`{trial.method}`", auc, *(f"{figures[key].value:.1%}" for key in SHARES))
            title = ""


if __name__ == "__main__":
    main()

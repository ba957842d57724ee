"""Real spectra through the daemon: train on four fifths of the mice and replay the rest."""

import json
import subprocess

import numpy as np
from accuracy import tissue
from harness import MARGENT, Served, scratch_folder
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from margent.spectra import write_table

TUMOUR = ("adenoma", "carcinoma")


def margent(*arguments):
    argv = [*MARGENT, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)


def main():
    mice = tissue("raman-mouse-colon")
    mice = mice.take(np.isin(mice.labels, (*TUMOUR, "normal")))
    is_tumour = np.isin(mice.labels, TUMOUR)
    live, offline = np.empty((2, len(mice)))
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    for kept, held in folds.split(mice.y, is_tumour, mice.patients):
        with scratch_folder() as folder:
            study, sites, model = folder / "study.csv", folder / "sites.csv", folder / "m"
            write_table(mice.take(kept), study)
            write_table(mice.take(held), sites)
            labels = ("--tumour", ",".join(TUMOUR), "--non-tumour", "normal")
            method = ("--modality", "raman", "--method", "pca-lda")
            margent("train", study, *method, *labels, "--out", model)
            with Served(folder / "data", "--replay", sites, "--model", model) as served:
                made = margent("measure", "--count", len(held), "--data-dir", served.data_dir)
            live[held] = [each["score"] for each in made["measurements"]]
            offline[held] = [each["score"] for each in margent("score", model, sites)["results"]]
    print(
        f"{len(mice)} spectra; live and offline scores differ by {np.abs(live - offline).max():.0e}"
    )
    print(f"Pooled AUC of the live scores: {roc_auc_score(is_tumour, live):.3f}")


if __name__ == "__main__":
    main()

from dataclasses import replace

import numpy as np
import pytest

from margent.classifier import load_model
from margent.spectra import read, write_table

CLASSES = ("--modality", "raman", "--tumour", "tumour", "--non-tumour", "normal")


@pytest.fixture
def table(tmp_path):
    def write(spectra, name="sites.csv"):
        write_table(spectra, tmp_path / name)
        return tmp_path / name

    return write


def test_train_then_score(margent, cohort, table, tmp_path):
    spectra, out = cohort(), tmp_path / "models" / "m.model"
    spectra.labels[0] = "pending"
    trained = margent.json("train", table(spectra), *CLASSES, "--out", out)
    assert (trained["method"], trained["left_out"]) == ("auto", {"pending": 1})
    for name in ("auc", "balanced_accuracy", "sensitivity", "specificity"):
        assert trained["validation"][name] > 0.95

    new = replace(cohort(1, 4, seed=1), patients=None, labels=None)
    new.y[2, 5], new.y[3] = np.nan, new.y[3, ::-1]
    sites, sheet = table(new, "new.csv"), tmp_path / "results.csv"
    results = margent.json("score", out, sites, "--out", sheet)["results"]
    assert [(r["sample_id"], r["outcome"], r["reason"]) for r in results] == [
        ("s0", "non-tumour", None),
        ("s1", "tumour", None),
        ("s2", "no-result", "not-finite"),
        ("s3", "no-result", "unlike-tissue"),
    ]
    printed = np.array([r["score"] for r in results], dtype=float)
    np.testing.assert_allclose(printed, load_model(out).score(read(sites)))
    assert "s2,no-result,,not-finite" in sheet.read_text(encoding="utf-8")


def test_without_patient_ids_it_refuses_or_says_so_everywhere(
    margent_here, cohort, table, tmp_path
):
    sites, out, report = (
        table(replace(cohort(), patients=None)),
        tmp_path / "m",
        tmp_path / "r.html",
    )
    command = ("train", sites, *CLASSES, "--method", "pca-lda", "--out", out)
    assert "--assume-independent" in margent_here.refusal(*command)
    assert not out.exists()
    trained = margent_here.run(*command, "--assume-independent", "--report", report)
    for text in (
        trained.stdout,
        report.read_text("utf-8"),
        margent_here.run("score", out, sites).stderr,
    ):
        assert "not new-patient figures" in text
    assert load_model(out).card.assume_independent


def test_wrong_files_are_refused_and_the_input_is_kept(
    margent_here, model, cohort, table, tmp_path
):
    sites = table(replace(cohort(), x=cohort().x + 10))
    before = sites.read_bytes()
    model.save(tmp_path / "m.model")
    assert "does not cover" in margent_here.refusal("score", tmp_path / "m.model", sites)
    assert "not a margent model" in margent_here.refusal("score", sites, sites)
    assert "also an input" in margent_here.refusal("train", sites, *CLASSES, "--out", sites)
    assert sites.read_bytes() == before

import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from margent.classifier import load_model, validate
from margent.spectra import InputError, write_table


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_validate_gives_what_a_script_gets_from_score(margent_here, tissue, fit, tmp_path):
    mice, path, table = tissue("raman-mouse-colon"), tmp_path / "m.model", tmp_path / "new.csv"
    held = np.isin(mice.patients, sorted(set(mice.patients))[::5])
    fit(mice.take(~held), tumour="adenoma,carcinoma").save(path)
    write_table(mice.take(held), table)
    before = path.read_bytes()
    options = ("--tumour", "adenoma,carcinoma", "--non-tumour", "normal,hyperplasia")
    found = margent_here.json("validate", path, table, *options, "--out", tmp_path / "v.csv")
    margent_here.run("score", path, table, "--out", tmp_path / "s.csv")

    rows, found = rows_of(tmp_path / "s.csv"), found["validation"]
    outcome, label, mouse = (
        np.array([r[k] for r in rows]) for k in ("outcome", "label", "patient")
    )
    score, tumour = np.array([float(r["score"]) for r in rows]), np.char.endswith(label, "oma")
    units = sorted(set(zip(mouse, tumour, strict=True)))
    means = [score[(mouse == name) & (tumour == side)].mean() for name, side in units]
    expected = {
        "auc": roc_auc_score(tumour, score),
        "patient_auc": roc_auc_score([side for _, side in units], means),
        "sensitivity": np.mean(score[tumour] > 0),
        "specificity": np.mean(score[~tumour] <= 0),
        "missed": np.mean(outcome[tumour] == "non-tumour"),
        "false_alarms": np.mean(outcome[~tumour] == "tumour"),
        "decided": np.isin(outcome, ["tumour", "non-tumour"]).mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    for name, counts in found["by_label"].items():
        assert +Counter(counts) == Counter(outcome[label == name])
    assert [r["outcome"] for r in rows_of(tmp_path / "v.csv")] == outcome.tolist()
    assert path.read_bytes() == before


@pytest.mark.parametrize("points", [250, 6])
def test_training_spectra_are_known_again_under_other_names(cohort, fit, points):
    x = np.linspace(1000, 1700, points)
    own, new = cohort(x=x), cohort(300, seed=1, x=x)
    model = load_model(fit(own).to_bytes())
    assert validate(model, new).study.rows.size == len(new)
    new.y[3] = own.y[8].round(5) * 10 if points > 32 else own.y[8]
    with pytest.raises(InputError, match="trained on 1 of these 1800"):
        validate(model, new)
    assert validate(model, new, skip_trained=True).study.rows[0] == 6


def test_the_report_lists_a_patient_with_no_call_before_a_faultless_one(
    margent_here, model, cohort, tmp_path
):
    new, report = cohort(2, seed=1), tmp_path / "r.html"
    new.y[6] = 1
    model.save(tmp_path / "m")
    write_table(replace(new, patients=["faultless"] * 6 + ["no-call"] * 6), tmp_path / "t.csv")
    margent_here.json("validate", tmp_path / "m", tmp_path / "t.csv", "--report", report)
    listed = report.read_text("utf-8").partition("worst first")[2]
    assert listed.index("no-call") < listed.index("faultless")


def test_spectra_with_no_result_stay_in_the_cohort(margent_here, model, cohort, tmp_path):
    new = cohort(2, seed=1)
    new.y[0], new.y[1, 4] = 1, np.nan
    model.save(tmp_path / "m")
    write_table(replace(new, patients=["<b>"] * 6 + ["=1+1"] * 6), tmp_path / "t.csv")
    files = (
        "--report",
        tmp_path / "r.html",
        "--figures",
        tmp_path / "svg",
        "--out",
        tmp_path / "o",
    )
    found = margent_here.json("validate", tmp_path / "m", tmp_path / "t.csv", *files)
    assert [counts["no-result"] for counts in found["validation"]["counts"].values()] == [1, 1]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert model.card.hash[:12] in page and "&lt;b&gt;" in page
    assert page.count("<img") == len([*(tmp_path / "svg").glob("*.svg")]) == 5
    assert rows_of(tmp_path / "o")[-1]["patient"] == "'=1+1"
    refused = margent_here.refusal(
        "validate", tmp_path / "m", tmp_path / "t.csv", "--out", tmp_path / "m"
    )
    assert "also an input" in refused


def test_false_alarms_over_their_ceiling_are_warned_of(model, cohort):
    new = cohort(seed=1)
    new.labels[1:20:2] = ["normal"] * 10
    assert any("were called tumour. The aim" in text for text in validate(model, new).warnings)

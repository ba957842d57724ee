"""The pages on training, methods and probe design, as typed."""

import re
import tomllib
from dataclasses import replace

import pytest

from margent.calibration.infrared.scan_list import QclRecipe
from margent.classifier import METHODS, Equation, load_model
from margent.spectra import write_table


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture
def files(tissue, tmp_path):
    """Small tables under the names that the pages use."""

    def write(names, **stated):
        for seed, name in enumerate(("tissue.csv", "sites.csv", "new-patients.csv")):
            spectra = tissue(6, seed=seed, effect=0.15)
            labels = ["normal", names[0], "normal", names[-1]] * 6
            write_table(replace(spectra, labels=labels, **stated), tmp_path / name)

    return write


def test_training(follow, files, tmp_path):
    files(["adenoma", "carcinoma"], y_quantity="intensity")
    trained, scored = follow("training.md", skip="ftir|equation")
    assert "Trained auto on 24 spectra (6 patients)" in trained
    assert re.search(r"s1 +tumour", scored)
    assert "The model blends these preparations" in (tmp_path / "colon.html").read_text(
        encoding="utf-8"
    )


def test_methods(manual, follow, files, tmp_path):
    files(["carcinoma"])
    everything, chosen, _, _, applied, imported = follow("training.md", skip="colon")
    assert follow("estimators.md")[1].count(".") == 24  # a score for each spectrum
    for method in METHODS:
        assert re.search(rf"^{method} +[01]\.\d+", everything, re.MULTILINE)
    assert "pca-lda, baseline, peak-ratios" in chosen
    assert re.search(r"s0 +-\d.*\ns1 +\d", applied)
    assert "Wrote ours.model" in imported
    (tmp_path / "typed.csv").write_text(block(manual("training.md"), "csv"), encoding="utf-8")
    assert list(Equation.read(tmp_path / "typed.csv").scorer.beta) == [1.4, -0.2]


def test_probe_design(manual, follow, files, tmp_path):
    files(["carcinoma"])
    printed, _ = follow("probe-design.md")
    assert "best 32" in printed
    settings = tomllib.loads(block(manual("probe-design.md"), "toml"))["technique"]["margin"]
    scan = QclRecipe.model_validate(settings).wavenumbers_cm1(None)
    assert list(scan) == list(load_model(tmp_path / "probe.model").x)

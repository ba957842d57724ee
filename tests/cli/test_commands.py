"""The live commands, run as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import pytest

from margent import classifier
from margent.acquisition import Settings
from margent.protocol import study
from margent.simulators import Fault, cohort, open_bench, simulate
from margent.spectra import read, write_table


@pytest.mark.parametrize("rig", ["raman", "ftir", "qcl"])
def test_the_demo_checks_unseen_patients_and_never_clears_a_tumour(margent, rig):
    made = margent.json("demo", "--rig", rig, "--headless")["measurements"]
    pairs = {(m["truth"], m["outcome"]) for m in made}
    assert {("tumour", "tumour"), ("non-tumour", "non-tumour"), ("air-gap", "no-result")} <= pairs
    assert {truth for truth, outcome in pairs if outcome == "non-tumour"} == {"non-tumour"}
    assert not margent.data_dir.exists()


def test_a_simulated_rig_collects_with_no_model(margent, tmp_path):
    assert margent.run("status").returncode == 3
    with margent.serving("--simulate", "raman", "--speed", 20) as daemon:
        status = margent.json("status")
        assert (status["ready"], status["armed"], status["light"]) == (True, False, "off")
        assert "margent arm" in margent.refusal("measure")
        assert margent.refusal("calibrate", "run", "daily-check").startswith("Error: The laser")
        margent.json("arm")
        made = margent.json("measure", "--count", 2)["measurements"]
        assert [(m["outcome"], m["reason"]) for m in made] == [("no-result", "no-model")] * 2
        [check] = margent.json("calibrate", "run", "daily-check")["records"]
        assert check["passed"]
        margent.json("stop")
        assert "margent arm" in margent.refusal("measure")
        margent.json("shutdown")
        assert daemon.wait(60) == 0
    assert margent.json("records")["measurements"] == made
    margent.json("calibrate", "report", "--out", report := tmp_path / "calibration.html")
    assert made[0]["calibrations"]["calibration"] in report.read_text(encoding="utf-8")
    margent.json("calibrate", "trend", "--out", report)
    assert "shift error" in report.read_text(encoding="utf-8").lower()


def test_held_out_mice_get_the_same_scores_live_as_offline(
    margent, margent_here, reference_data, tmp_path
):
    mice = read(reference_data / "tissue" / "raman-mouse-colon" / "spectra.csv")
    held = np.unique(mice.patients, return_inverse=True)[1] % 5 == 0
    labels = {"tumour": ["adenoma", "carcinoma"], "non_tumour": ["normal"]}
    model = classifier.train(mice.take(~held), modality="raman", method="pca-lda", jobs=1, **labels)
    model.save(file := tmp_path / "colon.model")
    write_table(mice.take(held), table := tmp_path / "held.csv")
    with margent.serving("--replay", table, "--model", file):
        live = margent.json("measure", "--count", held.sum())["measurements"]
    offline = margent_here.json("score", file, table)["results"]
    for key in ("sample_id", "outcome", "reason"):
        assert [m[key] for m in live] == [r[key] for r in offline]
    assert [m["score"] for m in live] == pytest.approx([r["score"] for r in offline], abs=1e-6)


def test_each_method_runs_live_through_the_worker(simulated_rig, tmp_path):
    rig = simulated_rig(in_process=True)
    spectra = simulate("raman", cohort(10, sites=4))
    for method in classifier.METHODS:
        labels = {"tumour": ["tumour"], "non_tumour": ["non-tumour"]}
        model = classifier.train(
            spectra, modality="raman", method=method, folds=3, jobs=1, **labels
        )
        model.save(file := tmp_path / f"{method}.model")
        key = rig.client.ask(
            study.AddModel(name=method), study.ModelEntry, {"file": np.fromfile(file, np.uint8)}
        ).card.hash
        rig.client.request(study.ApproveModel(model=key, by="test"))
        rig.client.request(study.ActivateModel(model=key))
        made = rig.measure()
        assert made.model == key
        assert made.score == pytest.approx(model.score(rig.client.spectrum(made.id))[0], abs=1e-6)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("[safety]", "[safety]\nmax_power_w = 1"), "safety.max_power_w: unknown key"),
        (("deadline_s = 10", "deadline_s = 11"), "service.deadline_s"),
        (("deadline_s = 10", "deadline_s = 9,5"), "decimal point"),
        (("[rig.laser]", "[rig.laser]\nbaudrate = 1"), "rig.laser.baudrate"),
        (('type = "raman"', 'type = "ramen"'), "ftir, qcl, raman"),
        (("[technique]", "[technique]\nlamp = 'candle'"), "technique.lamp"),
    ],
)
def test_bad_settings_are_refused_by_name(margent_here, tmp_path, change, named):
    with open_bench("raman") as bench:
        Settings(rig=bench.settings).save(config := tmp_path / "rig.toml")
        config.write_text(config.read_text().replace(*change, 1))
        assert named in margent_here.refusal("serve", "--config", config)
        assert not bench.emissions() and not bench.source_on


@pytest.mark.parametrize(
    ("rig", "device"), [("raman", "detector"), ("ftir", "opus"), ("qcl", "lock-in")]
)
def test_doctor_names_the_failing_device_and_never_emits(margent_here, tmp_path, rig, device):
    with open_bench(rig) as bench:
        Settings(rig=bench.settings).save(config := tmp_path / "rig.toml")
        assert margent_here.json("doctor", "--config", config)["ok"]
        bench.inject(device, Fault.UNPLUG)
        done = margent_here.run("doctor", "--config", config, "--json")
        failed = [check for check in json.loads(done.stdout)["checks"] if not check["ok"]]
        assert done.returncode == 1
        assert [check["reason"] for check in failed] == ["device-unreachable"]
        assert not bench.emissions()


def test_a_missing_port_is_a_message_with_its_remedy(margent, tmp_path):
    with open_bench("raman") as bench:
        Settings(rig=bench.settings).save(config := tmp_path / "rig.toml")
        text = config.read_text().replace(bench.settings.shutter.port, str(tmp_path / "ttyNONE"))
        config.write_text(text)
        assert "ttyNONE" in margent.refusal("serve", "--config", config)
        assert not bench.source_on


def test_a_stop_that_reaches_no_daemon_says_how_else_to_switch_off(margent_here):
    assert "off at its key" in margent_here.refusal("stop")


def test_help_and_stop_load_nothing_heavy(margent):
    for arguments in (["--help"], ["stop"]):
        argv = [sys.executable, "-X", "importtime", *margent.argv(*arguments)[1:]]
        imported = subprocess.run(argv, env=margent.env, capture_output=True, text=True).stderr
        assert " click\n" in imported and " numpy\n" not in imported

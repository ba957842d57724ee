import hashlib

from margent.protocol import study
from margent.simulators import Tissue


def test_a_case_from_the_command_line(theatre, margent, margent_here, tmp_path):
    key = theatre.add_model()
    about = ["--patient", "P-1", "--operator", "tech", "--faces", "deep,skin"]
    assert "sites_per_face" in margent_here.refusal(
        "case", "open", "007", *about, "--sites-per-face", 0
    )
    margent_here.json("case", "open", "007", *about, "--sites-per-face", 1)
    theatre.script[:] = "TNNN"
    made = margent_here.json("measure", "--count", 2)["measurements"]
    assert [(m["site"]["face"], m["outcome"]) for m in made] == [
        ("deep", "tumour"),
        ("skin", "non-tumour"),
    ]
    assert margent_here.json("measure", "--repeat", 1)["measurements"][0]["site"] == made[0]["site"]
    added = margent_here.json("case", "add", "007", "--reexcises", "A", "deep")
    assert (added["next_place"]["specimen"], added["next_place"]["face"]) == ("B", "new margin")
    assert "case is open" in margent_here.refusal("model", "retire", key[:8], "--reason", "old")
    theatre.running.close()
    shown = margent.run("case", "close", "007").stdout
    assert "closed" in shown and "positive" in shown
    margent_here.json("case", "report", "007", "--out", report := tmp_path / "007.html")
    assert made[0]["site"]["code"] in report.read_text(encoding="utf-8")


def test_a_case_lists_the_site_numbers_that_its_commands_take(theatre, margent_here):
    theatre.client.measure()  # on the bench, so that site 1 is not measurement 1
    theatre.open()
    [made] = theatre.press("N")
    lines = margent_here.run("case", "show", "007").stdout.splitlines()
    row = next(line.split() for line in lines if made.id in line)
    assert row[:5] == ["1", made.site.code, "A", "superior", "recorded"]
    assert "The open case is 007" in margent_here.refusal("case", "close", "7")


def test_a_mistyped_folder_does_not_read_as_an_empty_study(margent_here):
    assert "--data-dir" in margent_here.refusal("case", "list")
    assert not margent_here.data_dir.exists()
    assert "model list" in margent_here.refusal("model", "activate", "liver.model")


def test_a_model_keeps_its_own_first_report(theatre, margent_here, tmp_path):
    (model := tmp_path / "a.model").write_bytes(b"a model")
    key, report = margent_here.json("model", "add", model)["hash"], tmp_path / "a.html"
    save = ("model", "save", key[:6], "--report", saved := tmp_path / "saved.html")
    assert "no report" in margent_here.refusal(*save)
    report.write_text("Of another model", encoding="utf-8")
    assert "does not name" in margent_here.refusal("model", "add", model, "--report", report)
    for edition in ("first", "second"):
        report.write_text(f"{key} cm⁻¹ {edition}", encoding="utf-8")
        margent_here.json("model", "add", model, "--report", report)
    theatre.running.close()
    margent_here.json(*save)
    assert saved.read_text(encoding="utf-8") == f"{key} cm⁻¹ first"


def test_the_study_page_works_as_typed(follow, simulated_rig, margent, tmp_path):
    rig = simulated_rig("raman", data_dir=margent.data_dir, in_process=True)
    sheet = ["case,site,diagnosis"]
    for patient in range(10):
        about = {"patient": f"{patient}", "operator": "op", "organ": "Liver"}
        rig.client.request(study.OpenCase(case=f"E{patient}", **about))
        for site, diagnosis in enumerate(("normal", "adenocarcinoma") * 2):
            tissue = Tissue(patient=patient, site=site, tumour_fraction=site % 2)
            made = rig.measure(tissue, place=rig.client.status().case.next_place)
            sheet.append(f"E{patient},{made.site.code},{diagnosis}")
        rig.client.request(study.CloseCase(case=f"E{patient}"))
    sheet[-2] = sheet[-2].replace("normal", "colitis")
    (tmp_path / "diagnoses.csv").write_text("\n".join(sheet), encoding="utf-8")
    model = tmp_path / "liver.model"

    def key():
        return hashlib.sha256(model.read_bytes()).hexdigest() if model.exists() else ""

    def newest():
        return [*rig.client.measurements()][-1].id

    printed = follow("study.md", fill={"HASH": key, "ID": newest, "SITE": made.site.code})
    assert any("Stored: 40 new" in text for text in printed)
    assert printed[-1].startswith("Erased 7 measurements in 1 case")
    assert rig.client.status().model.hash == key()
    [entry] = rig.client.ask(study.ListModels(), study.Models).models
    assert entry.scope == study.ModelScope(organs=("liver",), living=False)
    for suffix in ("model", "html"):
        copy, original = (tmp_path / f"{name}.{suffix}" for name in ("copy", "liver"))
        assert copy.read_bytes() == original.read_bytes()

def test_a_case_from_the_command_line(theatre, margent, tmp_path):
    key = theatre.add_model()
    about = ["--patient", "P-1", "--operator", "tech", "--faces", "deep,skin"]
    assert "sites_per_face" in margent.refusal("case", "open", "007", *about, "--sites-per-face", 0)
    margent.json("case", "open", "007", *about, "--sites-per-face", 1)
    theatre.script[:] = "TNNN"
    made = margent.json("measure", "--count", 2)["measurements"]
    assert [(m["site"]["face"], m["outcome"]) for m in made] == [
        ("deep", "tumour"),
        ("skin", "non-tumour"),
    ]
    assert margent.json("measure", "--repeat", 1)["measurements"][0]["site"] == made[0]["site"]
    added = margent.json("case", "add", "007", "--reexcises", "A", "deep", "--faces", "outer")
    assert added["next_place"]["specimen"] == "B"
    assert "case is open" in margent.refusal("model", "retire", key[:8], "--reason", "old")
    theatre.running.close()
    shown = margent.run("case", "close", "007").stdout
    assert "closed" in shown and "positive" in shown
    margent.json("case", "report", "007", "--out", report := tmp_path / "007.html")
    assert made[0]["site"]["code"] in report.read_text(encoding="utf-8")

import csv
import time

import openpyxl
import pytest

from margent.acquisition import Archive, study_table
from margent.acquisition.storage.writer import Writer
from margent.protocol import study, worklist
from margent.protocol.worklist import read_label_sheet, worklist_file
from margent.spectra import InputError

MEANINGS = {"Adenocarcinoma": "tumour", "colitis": "non-tumour"}


@pytest.fixture
def sites(theatre):
    theatre.open()
    return [made.site.code for made in theatre.press("NNNN")]


def load(theatre, rows, **options):
    rows = [
        study.LabelRow(line=line, case=case, site=site, diagnosis=diagnosis)
        for line, (case, site, diagnosis) in enumerate(rows, start=2)
    ]
    return theatre.ask(study.ImportLabels(rows=rows, **{"dry_run": False, **options}))


def labels(theatre):
    return [row.label and row.label.meaning for row in theatre.ask(study.GetWorklist()).rows]


def test_rows_join_by_code_in_any_order_and_blank_stays_pending(theatre, sites):
    a, b, c, d = sites
    rows = [
        ("7", d.lower(), "COLITIS"),
        ("007", b, ""),
        ("007", a, "adenocarcinoma "),
        ("007", c, "Not assessable"),
    ]
    assert not load(theatre, rows, meanings=MEANINGS, dry_run=True).stored
    assert labels(theatre) == [None] * 4
    report = load(theatre, rows, meanings=MEANINGS)
    assert (report.stored, report.new, report.pending) == (True, 3, 1)
    assert labels(theatre) == ["tumour", None, "excluded", "non-tumour"]
    assert load(theatre, [*rows[2:], ("007", b, "Colitis")]).unchanged == 2  # meanings are kept


def test_one_bad_row_stores_nothing_and_every_bad_row_is_named(theatre, sites):
    a, b, c, d = sites
    report = load(
        theatre,
        [
            ("007", a, "tumour"),
            ("007", a, "tumour"),
            ("007", a, "non-tumour"),
            ("007", b[:5] + c[5:], "tumour"),
            ("008", c, "tumour"),
            ("007", d, "dysplasia"),
            ("007", "S0000A", "tumour"),
            ("007", "", "tumour"),
        ],
    )
    assert [(problem.line, problem.kind) for problem in report.problems] == [
        *[(3, "duplicate"), (4, "conflict"), (5, "unknown-site"), (6, "unknown-site")],
        *[(7, "unknown-diagnosis"), (8, "unknown-site"), (9, "unknown-site")],
    ]
    assert not report.stored and labels(theatre) == [None] * 4


def test_a_changed_diagnosis_needs_an_amendment_and_keeps_its_history(theatre, sites):
    load(theatre, [("007", sites[0], "non-tumour")])
    changed = [("007", sites[0], "tumour")]
    assert load(theatre, changed).problems[0].kind == "conflict"
    assert load(theatre, changed, amend=True).amended == 1
    assert labels(theatre)[0] == "tumour"
    with Archive.open(theatre.folder) as archive:
        assert len(archive.journal.find("label")) == 2


def test_labels_come_from_pathology_alone_and_voided_spectra_are_left_out(theatre):
    theatre.add_model()
    theatre.open()
    made = theatre.press("TTN")
    load(theatre, [("007", made[0].site.code, "non-tumour")])
    theatre.ask(study.Annotate(measurement=made[2].id, by="tech", text="slipped", void=True))
    with Archive.open(theatre.folder) as archive:
        table = study_table(archive)
    assert (table.labels, table.patients) == (["non-tumour", ""], ["P-1", "P-1"])
    assert table.simulated


def test_a_worklist_comes_whole_in_parts_and_pending_leaves_out_what_is_labelled(
    theatre, monkeypatch
):
    monkeypatch.setattr(worklist, "_CASES_AT_ONCE", 3)
    monkeypatch.setattr("margent.acquisition.storage.archive._CASES_AT_ONCE", 2)
    made = []
    for case in "abcde":
        theatre.open(case=case)
        made += [(case, each.site.code) for each in theatre.press("NN")]
        theatre.ask(study.CloseCase(case=case))

    def listed(**query):
        whole = worklist.whole_worklist(lambda q: (theatre.ask(q), {}), study.GetWorklist(**query))
        return [(row.case, row.site) for row in whole.rows]

    load(theatre, [(*site, "tumour") for site in made[:5]])
    assert (listed(), listed(pending_only=True), listed(case="C")) == (made, made[5:], made[4:6])
    with pytest.raises(InputError, match="No site awaits"):
        listed(case="a", pending_only=True)


def test_a_diagnosis_changes_its_meaning_only_by_amendment_and_keeps_the_last(theatre, sites):
    def dysplasia(index, meaning, **options):
        rows = [("007", sites[index], "dysplasia")]
        return load(theatre, rows, meanings={"dysplasia": meaning}, **options)

    dysplasia(0, "tumour")
    assert dysplasia(1, "non-tumour").problems[0].kind == "conflict"
    dysplasia(1, "excluded", amend=True)
    dysplasia(2, "tumour", amend=True)
    load(theatre, [("007", sites[3], "Dysplasia")])
    assert labels(theatre) == ["tumour", "excluded", "tumour", "tumour"]
    listed = theatre.ask(study.ListMeanings()).meanings
    assert [(each.meaning, each.sites) for each in listed] == [("tumour", 3), ("excluded", 1)]


def test_formulas_stay_text_in_the_worklist_and_it_reads_back(theatre, tmp_path):
    theatre.open(case="=1+1", patient="@SUM(A1)")
    theatre.press("N")
    text = worklist_file(theatre.ask(study.GetWorklist()), workbook=False).decode("utf-8-sig")
    [_, row] = csv.reader(text.splitlines())
    assert not any(cell.startswith(("=", "@")) for cell in row)
    (path := tmp_path / "back.csv").write_text(text.rstrip() + "tumour\n")
    assert theatre.ask(study.ImportLabels(rows=read_label_sheet(path).rows, dry_run=False)).new == 1


def test_the_commands_work_days_later_without_a_daemon(theatre, sites, margent_here, tmp_path):
    theatre.running.close()
    sheet, workbook = tmp_path / "worklist.csv", openpyxl.Workbook()
    assert margent_here.json("labels", "worklist", "--out", sheet)["sites"] == 4
    header, *rows = csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())
    for row in (["Pathology, batch 3"], [], [name.title() for name in header]):
        workbook.active.append(row)
    for row, diagnosis in zip(rows, ["Carcinoma, NOS", "normal", "colitis", None], strict=True):
        workbook.active.append([7, *row[1:-1], diagnosis])  # as a spreadsheet stores 007
    workbook.save(back := tmp_path / "back.xlsx")

    assert "Line 4" in margent_here.refusal("labels", "import", back)
    meanings = ["--tumour", "Carcinoma, NOS", "--non-tumour", "normal,colitis"]
    assert margent_here.json("labels", "import", back, *meanings)["new"] == 3
    table = tmp_path / "study.csv"
    assert margent_here.json("export", "--out", table)["pending"] == 1
    found = [row["label"] for row in csv.DictReader(table.read_text().splitlines())]
    assert found == ["tumour", "non-tumour", "non-tumour", ""]


def test_a_batch_that_gives_the_label_away_is_warned_of(theatre):
    theatre.open()
    made = [theatre.client.measure(theatre.place, recipe=r) for r in ("margin", "bench") * 2]
    for diagnoses, warned in (
        (("tumour", "non-tumour") * 2, 1),
        (["tumour"] * 2 + ["non-tumour"] * 2, 0),
    ):
        load(
            theatre,
            [("007", m.site.code, d) for m, d in zip(made, diagnoses, strict=True)],
            amend=True,
        )
        with Archive.open(theatre.folder) as archive:
            warnings = study_table(archive).meta["warnings"]
        assert sum("may learn the recipe" in warning for warning in warnings) == warned


def test_training_before_pathology_says_to_import_the_diagnoses(
    theatre, sites, margent_here, tmp_path
):
    theatre.running.close()
    assert "labels import" in margent_here.refusal(
        "train", "--journal", "--out", tmp_path / "a.model"
    )
    (sheet := tmp_path / "back.csv").write_text("case,site,diagnosis\n", encoding="utf-8")
    assert "no rows" in margent_here.refusal("labels", "import", sheet, "--dry-run")


def test_a_late_commit_gives_no_blind_call_away(theatre, monkeypatch):
    theatre.restart(deadline_s=1.5)
    theatre.add_model()
    theatre.open(blind=True)
    insert = Writer._insert

    def slow(writer, rows):
        time.sleep(1.5 * (rows[0].kind == "outcome"))
        insert(writer, rows)

    monkeypatch.setattr(Writer, "_insert", slow)
    for made in theatre.press("TN"):
        assert "after the deadline" in made.void and made.outcome is None

import hashlib

import numpy as np
import openpyxl

from margent.spectra import read


def test_show_gives_the_files_own_units_with_x_ascending(margent, make):
    shown = margent.json("show", make.sp([10, float("nan"), 100], ends=(1400, 1000)))
    assert (shown["x"], shown["y"]) == ([1000, 1200, 1400], [[100, None, 10]])
    assert (shown["x_unit"], shown["y_quantity"]) == ("cm-1", "percent-transmittance")


def test_json_holds_every_row_of_a_long_table_exactly(margent_here, tmp_path):
    y = np.random.default_rng(0).random((150, 3), np.float32)
    np.save(path := tmp_path / "é.npy", y)
    shown = margent_here.json("show", path, "--axis", "1600:1000")
    assert shown["y"] == y[:, ::-1].tolist() and shown["sample_ids"][0] == "é#1"


def test_the_manual_works_as_typed(follow, make):
    make.opus([(4 << 10 | 3 << 2, [1, 2], 2, 1000, 1002)]).rename(make.folder / "sample.0")
    make.wdf([900, 400], [[1, 2]], [[0, 5]], planned=1).rename(make.folder / "map.wdf")
    make.file("study/site4.sp", make.sp([10, 100]).read_bytes())
    book = openpyxl.Workbook()
    for row in (("file", "patient", "label"), ("site4", "P1", "normal")):
        book.active.append(row)
    book.save(make.folder / "labels.xlsx")
    assert "absorbance" in follow("file-formats.md")[0]
    study = read("study.csv")
    assert (study.y.tolist(), study.labels) == ([[0, 1]], ("normal",))
    assert read("map.csv").y.tolist() == [[2, 1]] and (make.folder / "sample.png").exists()


def test_show_summarises_and_plots(margent_here, make):
    table = make.file("t.csv", "sample_id,label,400,402\na,$\\bad{$,1,2\nb,normal,3,\n")
    done = margent_here.run("show", table, "--plot", plot := make.folder / "t.png")
    assert (
        "2, with 2 points each" in done.stdout and "normal 1" in done.stdout and "*" in done.stdout
    )
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_convert_records_its_source_and_what_it_did(margent_here, make):
    source = make.sp([10, 100], ends=(1400, 1000))
    margent_here.json("convert", source, "--modality", "ftir", "--out", make.folder / "a.jdx")
    margent_here.json("convert", make.folder / "a.jdx", "--out", out := make.folder / "a.csv")
    spectra = read(out)
    assert (spectra.y.tolist(), spectra.y_quantity) == ([[0, 1]], "absorbance")
    assert spectra.columns["source_sha256"] == (hashlib.sha256(source.read_bytes()).hexdigest(),)
    assert "percent-transmittance to absorbance" in spectra.columns["converted_by"][0]


def test_convert_never_overwrites_an_input(margent_here, make):
    make.file("set/a.txt", "400 1\n1600 2\n")
    sheet = make.file("set/labels.csv", text := "file,label\na.txt,tumour\n")
    assert "also an input" in margent_here.refusal("convert", sheet.parent, "--out", sheet)
    assert sheet.read_text(encoding="utf-8") == text


def test_a_long_command_never_overwrites_a_table_in_the_folder_it_reads(margent_here, make):
    table = make.file("set/a.csv", "sample_id,400,402\na,1,2\n")
    assert "also an input" in margent_here.refusal("dewax", table.parent, "--out", table)


def test_a_missing_file_is_refused_by_name(margent_here, tmp_path):
    assert "gone.spc" in margent_here.refusal("show", tmp_path / "gone.spc")


def test_the_film_check_and_an_equation_pass_on_what_the_reader_warns_of(margent_here, make):
    table = make.file("t.csv", "sample_id,patient,1000,1200\na,P1,5,3\nb,p1,4,2\n")
    terms = "wavenumber_cm1,mean,deviation,beta,bias\n1000,1,2,3,0.25\n1200,2,0.5,-1,\n"
    equation = make.file("e.csv", terms), table, "--modality", "qcl", "--preparation", "raw"
    assert "Read patient" in margent_here.run("equation", "apply", *equation).stderr
    assert "Read patient" in margent_here.refusal("calibrate", "film", table)

"""The worklist in Excel, and what comes back from it."""

import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pytest

from margent.protocol.worklist import read_label_sheet
from margent.spectra import InputError, read_sheet, workbook_bytes

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
PARTS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
LINKS = "http://schemas.openxmlformats.org/package/2006/relationships"
HEADER = ["Case", "Site", "Patient", "Diagnosis"]


def save_as_excel(path, worksheets):
    """Shared strings, dates as styled numbers, and formatted cells that hold nothing."""
    strings = {}

    def cell(at, value):
        if isinstance(value, str):
            return f'<c r="{at}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'
        return f'<c r="{at}" s="1"/>' if value is None else f'<c r="{at}" s="1"><v>{value}</v></c>'

    def links(*targets):
        each = (
            f'<Relationship Id="rId{n}" Type="{PARTS}/{kind}" Target="{target}"/>'
            for n, (kind, target) in enumerate(targets, start=1)
        )
        return f'<Relationships xmlns="{LINKS}">{"".join(each)}</Relationships>'

    parts, listed = {}, ""
    for number, (name, rows) in enumerate(worksheets.items(), start=1):
        data = "".join(
            f'<row r="{line}" spans="1:8">'
            + "".join(cell(f"{'ABCDEFGH'[n]}{line}", value) for n, value in enumerate(row))
            + "</row>"
            for line, row in enumerate([*rows, *[[None] * 8] * 20], start=1)
        )
        parts[f"xl/worksheets/sheet{number}.xml"] = (
            f'<worksheet xmlns="{MAIN}"><dimension ref="A1:H{len(rows) + 20}"/>'
            f"<sheetData>{data}</sheetData></worksheet>"
        )
        listed += f'<sheet name="{name}" sheetId="{number}" r:id="rId{number}"/>'
    shared = "".join(f'<si><t xml:space="preserve">{escape(text)}</t></si>' for text in strings)
    sheets = [("worksheet", name.removeprefix("xl/")) for name in parts]
    parts |= {
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/_rels/workbook.xml.rels": links(*sheets),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{PARTS}">'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{shared}</sst>',
        "xl/styles.xml": f'<styleSheet xmlns="{MAIN}"><cellXfs>'
        '<xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, f'<?xml version="1.0" encoding="UTF-8"?>\r\n{text}')
    return path


def test_the_worklist_has_only_text_cells_and_reads_back(theatre, margent_here, tmp_path):
    theatre.open(case="2025-09", patient="=1+1")
    [made] = theatre.press("N")
    margent_here.json("labels", "worklist", "--out", path := tmp_path / "worklist.xlsx")
    book = openpyxl.load_workbook(path)
    cells = book.active[2]
    assert [each.value for each in cells[:3]] == ["2025-09", made.site.code, "=1+1"]
    assert {each.number_format for each in cells} == {"@"}
    assert {each.data_type for each in cells[:5]} == {"s"}
    cells[5].value = "tumour"
    book.save(path)
    assert margent_here.json("labels", "import", path)["new"] == 1


def test_other_worksheets_and_a_signature_are_no_obstacle(theatre, margent_here, tmp_path):
    theatre.open(case="2025-09")
    a, b = (["2025-09", made.site.code, "P-1", "tumour "] for made in theatre.press("NN"))
    signature = [[], ["Reported by:", "Dr A", None, "FRCPath", None, 46000], ["Page 1 of 1"]]
    worksheets = {
        "Key": [["Term", "Meaning"], ["IHC", "Immunohistochemistry"]],
        "Monday": [["Pathology, batch 3"], [], HEADER, a, *signature],
        "Tuesday": [HEADER, b],
        "Sheet3": [],
    }
    done = margent_here.run("labels", "import", save_as_excel(tmp_path / "a.xlsx", worksheets))
    assert "Stored: 2 new" in done.stdout
    assert "not read. Line 6: Reported by: Dr A FRCPath" in done.stderr
    worksheets["Tuesday"].append(["2025-09", None, "P-1", "tumour"])  # a row, not a signature
    refused = margent_here.refusal(
        "labels", "import", save_as_excel(tmp_path / "a.xlsx", worksheets)
    )
    assert "Line 3 of Tuesday" in refused


def test_a_diagnosis_split_at_its_comma_is_never_read_by_halves(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("case,site,diagnosis\n7,S0001B,normal, with carcinoma\n", encoding="utf-8")
    with pytest.raises(InputError, match="4 cells"):
        read_label_sheet(path)


def test_whatever_was_typed_comes_back_from_a_workbook_as_that_text(tmp_path):
    typed = ["007", "1-2", "=1+1", "{=A1}", "<r>a</r>", "<r><t>b</t></r>", "a & <b>", "_x0041_"]
    typed += ["http://a.example", "Größe", ""]
    path = tmp_path / "worklist.xlsx"
    path.write_bytes(workbook_bytes(["site", "case"], [["s\a", text] for text in typed]))
    assert [row.cells for row in read_sheet(path).rows] == [("s", text) for text in typed]
    cells = openpyxl.load_workbook(path).active["B"]
    assert {cell.number_format for cell in cells} == {"@"}
    assert {cell.data_type for cell in cells[:-1]} == {"s"}

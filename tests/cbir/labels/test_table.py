import gzip
from datetime import date

import openpyxl
import pytest

from cbir.errors import InputError
from cbir.labels.table import read_table


def read(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "content",
    [
        'path,label\na.png,007\nb.png,"hand, left"',
        '\ufeff"Path"," Label"\r\n"a.png","007"\r\n"b.png","hand, left"\r\n',
        "path;label\ra.png;007\rb.png;hand, left\r",
        "path\tlabel\t\t\na.png\t007\t\t\n\t\t\t\nb.png\thand, left\t\t\n\n",
        "sep=;\nPATH;LABEL\na.png;007\nb.png;hand, left\n",
        'Labels, as of May\n\nPatient\npath;label\na.png;="007"\nb.png;hand, left\n',
        'Our labels,\n,\npath, label\n a.png , 007\npath, label\nb.png, "hand, left"\n',
        ',path,label\n0,a.png,007\n1,b.png,"hand, left"\n',
        "path|label\na.png|007\nb.png|hand, left\n\x1a",
    ],
)
def test_one_table_as_people_save_it(tmp_path, content):
    table = read(tmp_path, content)
    assert table.columns == ("path", "label")
    assert [list(row.cells.values()) for row in table.rows] == [["a.png", "007"], ["b.png", "hand, left"]]


def test_rows_know_their_lines_and_may_be_short(tmp_path):
    table = read(tmp_path, 'path,Body part\n\na,"two\nlines"\nb\n')
    assert [(row.line, row.cells["body_part"]) for row in table.rows] == [(3, "two\nlines"), (5, "")]


def test_a_single_column(tmp_path):
    assert [row.cells for row in read(tmp_path, "path\na;b.png\nc.png\n").rows] == [
        {"path": "a;b.png"},
        {"path": "c.png"},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"PK\x03\x04secret", "spreadsheet is damaged.*CSV UTF-8"),
        ("path,label\na,secret\xe9".encode("cp1252"), "line 2 is not UTF-8.*CSV UTF-8"),
        ("path,label\na,secret".encode("utf-16"), "CSV UTF-8"),
        ("path,label\na,secret".encode("utf-16-le"), "CSV UTF-8"),
        ("path,label\na,b\nc,secret,d\n", "line 3 has more cells.*commas in quotes"),
        ("path,label\na,secret,d\nc,secret,d\n", "line 2 has more cells"),
        ('path,label\na,"secret\nc,d\n', "line 2 has a quotation mark"),
        ("path,label, Label\na,secret,c\n", "line 1: columns 2 and 3"),
        ("path,x;label\na,secret;c\n", "commas or at semicolons"),
    ],
)
def test_errors_name_the_cause_and_quote_no_cell(tmp_path, content, message):
    with pytest.raises(InputError, match=f"labels.csv: .*{message}") as error:
        read(tmp_path, content)
    assert "secret" not in str(error.value)


def test_a_missing_table(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "absent.csv")


def test_a_named_delimiter_and_a_gzipped_table(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"path,x;label\na,b;c\n"))
    assert read_table(tmp_path / "t.csv.gz", ";").rows[0].cells == {"path_x": "a,b", "label": "c"}
    (tmp_path / "t.txt").write_text("path label\na.png hand\n")
    assert read_table(tmp_path / "t.txt", "space").rows[0].cells == {"path": "a.png", "label": "hand"}


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Cases")
    for row in (["Our cases"], [], ["File", "Patient", "Size", "Seen"], ["a.png", 7, 0.1 + 0.2, date(2021, 3, 4)]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.create_sheet("More").append(["path", "label"])
    book.save(tmp_path / "t.xlsx")
    (row,) = read_table(tmp_path / "t.xlsx").rows
    assert (row.line, row.cells) == (4, {"file": "a.png", "patient": "007", "size": "0.3", "seen": "2021-03-04"})
    assert read_table(tmp_path / "t.xlsx", sheet="More").columns == ("path", "label")
    with pytest.raises(InputError, match="no sheet 'Less'"):
        read_table(tmp_path / "t.xlsx", sheet="Less")


def test_headings_above_an_unusual_header(tmp_path):
    table = read(tmp_path, "Images,,Clinical,\nBild,Befund,Alter,Ort\na.png,x,1,y\nb.png,x,2,y\n")
    assert (table.columns, len(table.rows)) == (("bild", "befund", "alter", "ort"), 2)

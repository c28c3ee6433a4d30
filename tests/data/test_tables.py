import contextlib
import csv
import io
import json
import random
import zipfile
from datetime import time

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from drivetrust._data import Columns, _formats, read_rows, read_table
from drivetrust._errors import UserError
from drivetrust.data import check_questions

HEADER = ["image", "question", "answer"]
CELLS = [
    ["a.jpg", 'Near the café, is "STOP" shown; or not?', "None"],
    ["b.jpg", "¿Qué hay\ndelante del peatón?", "NA"],
    ["c.jpg", "What is the plate?", "0042"],
]
RECORDS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]


def delimited(rows=(HEADER, *CELLS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def columnar(records):
    data = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(records), data)
    return data.getvalue()


def save(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "no-bom.txt": delimited(delimiter="\t").encode("utf-16-le"),
    "declared.csv": "sep=|\r\n" + delimited(delimiter="|"),
    "old-mac.csv": delimited().replace("\r\n", "\r"),
    "header.csv": delimited([[" Image", "QUESTION ", "Answer", ""], *CELLS]),
    "title.csv": delimited([["Depot; May", "v2", "by Ann", "draft"], [], HEADER, ["", ""], *CELLS]),
    "joined.csv": delimited([HEADER, CELLS[0], HEADER, *CELLS[1:]]),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"info": {"version": 1}, "questions": RECORDS}),
    "keyed.json": json.dumps(dict(enumerate(RECORDS))),
    "pandas.json": json.dumps({n: {i: r[n] for i, r in enumerate(RECORDS)} for n in HEADER}),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "book.xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], HEADER, *CELLS]),
    "table.parquet": columnar(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    rows = read_rows(save(tmp_path, name, SAVED[name]), HEADER)
    assert [row.cells for row in rows] == RECORDS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Is there a café?"),
        ("cp1252", "¿Hay algún peatón?"),
        ("cp1252", "Is the car’s light on – or off?"),
        ("gb18030", "我面前停着一个东西；那是什么？"),
        ("cp1256", "ما هي الأشياء المهمة في المشهد الحالي؟"),
    ],
)
def test_a_legacy_encoding_is_read_and_named(tmp_path, encoding, text):
    path = save(tmp_path, "q.csv", delimited([HEADER, ["a.jpg", text, "no"]]).encode(encoding))
    with pytest.warns(UserWarning, match=encoding):
        assert read_rows(path, HEADER)[0].text("question") == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Czy światło jest czerwone? Żółty pieszy stoi na przejściu"),
        ("cp1251", "Горит ли красный свет на перекрёстке?"),
        ("shift_jis", "信号は赤ですか？前方に歩行者がいます"),
    ],
)
def test_another_encoding_is_to_be_saved_as_utf8(tmp_path, encoding, text):
    path = save(tmp_path, "q.csv", delimited([HEADER, ["a.jpg", text, "no"]]).encode(encoding))
    with pytest.raises(UserError, match="is not UTF-8 text; save it as UTF-8"):
        read_rows(path, HEADER)


def test_text_that_passes_for_western_is_quoted_as_it_was_read(tmp_path):
    rows = [HEADER, ["a.jpg", "Előtt gyalogos áll?", "no"]]
    with pytest.warns(UserWarning, match="which gives 'Elõtt gyalogos.*save it as UTF-8"):
        read_rows(save(tmp_path, "q.csv", delimited(rows).encode("cp1250")), HEADER)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ["Â¿Hay algÃºn autobÃºs?", "°", "🚦⚠️ ???", "# coding: cp1252 é"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, encoding, text):
    path = save(tmp_path, "q.csv", delimited([HEADER, ["a.jpg", text, "no"]]).encode(encoding))
    assert read_rows(path, HEADER)[0].text("question") == text


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    def places(name):
        return [row.place for row in read_rows(save(tmp_path, name, SAVED[name]), HEADER)]

    assert places("declared.csv") == ["line 3", "line 4", "line 6"]
    assert places("lines.jsonl") == ["line 1", "line 3", "line 5"]
    assert places("book.xlsx") == ["row 4", "row 5", "row 6"]


def test_a_blank_over_the_index_does_not_hide_the_header(tmp_path):
    path = save(tmp_path, "labels.csv", ",photo,weather\n0,a.jpg,rain\n")
    assert read_rows(path)[0].cells == {"photo": "a.jpg", "weather": "rain"}
    with pytest.raises(UserError, match="found 'photo', 'weather'"):
        read_rows(path, HEADER)


def test_nested_lists_stay_lists(tmp_path):
    records = [{"trajectory": [[0.5, 1.0], [2.0, 3.0]]}]
    for name, content in [("p.parquet", columnar(records)), ("p.jsonl", json.dumps(records[0]))]:
        assert read_rows(save(tmp_path, name, content), ["trajectory"])[0].cells == records[0]


def test_a_padded_spreadsheet_number_keeps_its_zeros(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "count"])
    book.active.append([42, 3.0])
    book.active["A2"].number_format = "0000"
    book.save(tmp_path / "q.xlsx")
    assert read_rows(tmp_path / "q.xlsx")[0].cells == {"id": "0042", "count": "3"}


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.05, "0%", "5%"),
        (0.07, "0.0%", "7.0%"),
        (-0.125, "0%;[Red]-0%", "-13%"),
        (1, "0\\ %", "100 %"),
        (5, '0"%"', "5%"),
        (30, '0 "km/h"', "30 km/h"),
        (2.5, 'General" m"', "2.5 m"),
        (1200.5, "#,##0.00\\ [$€-407]", "1200.50 €"),
        (3, '_("$"* #,##0_);_("$"* \\(#,##0\\)', "$3"),
        (42, '"frame_"0000".jpg"', "frame_0042.jpg"),
        (1500, '0,"k"', "1500"),
        (1.2345, "0.00", "1.2345"),
        (1500, "0.00E+00", "1500"),
        (0.5, "# ?/?", "0.5"),
        (0.7 - 0.4, "General", "0.3"),
        (time(8, 30), "h:mm", "8:30"),
        (True, "0%", "True"),
    ],
)
def test_a_workbooks_number_keeps_the_unit_that_it_is_shown_with(
    tmp_path, value, number_format, shown
):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "cell", value
    book.active["A2"].number_format = number_format
    book.save(tmp_path / "q.xlsx")
    assert read_table(tmp_path / "q.xlsx", Columns((), {}))[0].text("cell") == shown
    if isinstance(value, float):  # As poses are read.
        assert float(read_rows(tmp_path / "q.xlsx")[0].text("cell")) == pytest.approx(value)


def test_a_cell_merged_down_stands_in_each_row_and_a_header_may_have_two(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["A title across the page"],
        [*HEADER, "Options", None, "scene"],
        [None, None, None, "A", "B"],
        ["a.jpg", "First?", "x", "x", "y", "depot"],
        [None, "Second?", "y", "x", "y"],
        [],
        ["b.jpg", "Third?", "no"],
    ]:
        book.active.append(row)
    for cells in ("A1:F1", "A2:A3", "B2:B3", "C2:C3", "D2:E2", "F2:F3", "A4:A5", "F4:F6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "q.xlsx")
    assert [list(row.cells.values()) for row in read_rows(tmp_path / "q.xlsx", HEADER)] == [
        ["a.jpg", "First?", "x", "x", "y", "depot"],
        ["a.jpg", "Second?", "y", "x", "y", "depot"],
        ["b.jpg", "Third?", "no", "", "", ""],
    ]


BROKEN = {
    "empty.csv": ("", "has no rows"),
    "typo.csv": ("image,question,anwser\na,b,c", "no column 'answer'.*rename 'anwser'"),
    "twice.csv": ("image,question,answer,Answer\na,b,c,d", "2 columns named 'answer'"),
    "comma.csv": ("image,question,answer\na,Red, or not?,no", "more cells in line 2"),
    "quote.csv": ('image,question,answer\na,"b,c\nd,e,f', "quotation mark in line 2"),
    "cut.jsonl": ('{"image": 1}\n{"image": 2\n{"image": 3}', "not valid JSON in line 2"),
    "numbers.json": ("[1, 2]", "no object in row 1"),
    "deep.json": ("[1," * 100_000, "over 64 deep"),
    "two.json": (json.dumps({"train": RECORDS, "test": RECORDS}), "'train', 'test'"),
    "two.xlsx": (workbook(May=[HEADER, *CELLS], June=[HEADER, *CELLS]), "'May', 'June'"),
    "cut.xlsx": (SAVED["book.xlsx"][:900], "not a readable xlsx"),
    "cut.parquet": (SAVED["table.parquet"][:200], "damaged Parquet"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "save it as plain xlsx"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "is not CSV"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_the_cause(tmp_path, name):
    content, cause = BROKEN[name]
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_rows(save(tmp_path, name, content), HEADER)


def test_brackets_inside_text_are_not_nesting(tmp_path):
    record = {"question": '\\"' + "[" * 200 + "\\"}
    assert read_rows(save(tmp_path, "q.json", json.dumps([record] * 2)))[1].cells == record


def test_the_size_limit_also_holds_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(_formats, "MAX_FILE_BYTES", 50_000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(10**6))
    repeated = columnar([{"question": "x" * 1000}] * 1000)
    for content in ["x" * 60_000, packed.getvalue(), repeated]:
        with pytest.raises(UserError, match="too large"):
            read_rows(save(tmp_path, "large", content))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("q.csv", lambda rows: delimited([HEADER, *(row.values() for row in rows)])),
        ("q.jsonl", lambda rows: "\n".join(map(json.dumps, rows))),
        ("q.json", json.dumps),
        ("q.json", lambda rows: json.dumps({"info": {}, "questions": rows})),
        ("q.parquet", columnar),
    ],
)
def test_too_many_rows_are_refused_before_any_is_made(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr(_formats, "MAX_ROWS", 100)
    assert len(read_rows(save(tmp_path, name, write(RECORDS[:1] * 100)), HEADER)) == 100
    monkeypatch.setattr("drivetrust._data._tables.Row", None)
    monkeypatch.setattr(_formats, "_parse_json", None)
    with pytest.raises(UserError, match="too large"):
        read_rows(save(tmp_path, name, write(RECORDS[:1] * 101)), HEADER)


def test_parquet_is_judged_before_it_is_unpacked(monkeypatch):
    def batch_size(cell):
        source = pa.py_buffer(columnar([{"cell": cell}] * 10))
        return _formats._batch_size(source, 5000, None)

    monkeypatch.setattr(_formats, "MAX_FILE_BYTES", 50_000)
    assert batch_size("x") == 256
    assert batch_size("x" * 20_000) == 2
    assert batch_size([f"camera {n}/a long name for a frame.jpg" for n in range(100)]) > 10
    for cell in ([None] * 1000, ["x" * 1000] * 100):
        with pytest.raises(_formats.TooLargeError):
            batch_size(cell)


def test_a_workbook_that_is_nearly_all_repetition_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "q.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b"<c/>" * 6_000_000)
    with pytest.raises(UserError, match="100 times its size"):
        read_rows(tmp_path / "q.xlsx")


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
@pytest.mark.parametrize("name", SAVED)
def test_damaged_bytes_give_a_report_or_a_sentence(tmp_path, name):
    rng = random.Random(name)
    for _ in range(25):
        data = bytearray(save(tmp_path, name, SAVED[name]).read_bytes())
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 3)] = rng.choice(
                [rng.randbytes(1), b'"', b"\n", b"[", b""]
            )
        with contextlib.suppress(UserError):
            assert "usable" in str(check_questions(save(tmp_path, name, bytes(data))))

import gzip
import io
import json
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from ease_pipeline.core.errors import EaseError
from ease_pipeline.onboarding.files.loading import create_table, read_file
from ease_pipeline.onboarding.files.options import FileOptions
from ease_pipeline.postgres.address import Address
from tests.support.real_data import path_of

CLEAN = 'user,code,price,at,note\n17850,007,2.55,2010-12-13 08:26:00,"café, large"\n,12,1234.5,2011-01-02 17:00:00,NA\n'
ROWS = [
    (17850, "007", Decimal("2.55"), datetime.fromisoformat("2010-12-13 08:26"), "café, large"),
    (None, "12", Decimal("1234.5"), datetime.fromisoformat("2011-01-02 17:00"), "NA"),
]
GERMAN = "User;Code;Price;At;Note\n17850;007;2,55;13.12.2010 08:26;café, large\n;12;1.234,50;02.01.2011 17:00;NA\n"
NAMES = ["user", "code", "price", "at", "note"]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


SAME = {
    "clean": CLEAN.encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "mark and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "german windows": GERMAN.encode("cp1252"),
    "declared separator": f"sep=;\n{GERMAN}".encode(),
    "titles": f"Sales report,,,,\nExported 2011-02-01\n\n{CLEAN}\n,,,,\n  \n".encode(),
    "float ids and null words": CLEAN.replace("17850", "17850.0").replace("\n,12", "\nNULL,12").encode(),
    "american": CLEAN.replace("2010-12-13 08:26:00", "12/13/10 8:26 AM")
    .replace("2011-01-02 17:00:00", "1/2/11 5:00 PM")
    .encode(),
    "month names": CLEAN.replace("2010-12-13", "13-Dec-2010")
    .replace("2011-01-02 17:00:00", '"January 2, 2011 17:00"')
    .encode(),
    "spreadsheet": CLEAN.replace("007", '"=""007"""').replace("1234.5", '"$1,234.50"').replace("\n", ",\n").encode(),
    "wide digits and exponents": CLEAN.replace("2.55", "\uff12.\uff15\uff15").replace("17850", "1.785E+04").encode(),
    "padded": CLEAN.replace(",", " , ").replace("café , ", "café,").encode(),
    "colons": GERMAN.replace(";", "::").encode(),
    "escaped separators": CLEAN.replace('"café, large"', "café\\, large").encode(),
    "json lines": "\n".join(json.dumps(dict(zip(NAMES, row, strict=True)), default=str) for row in ROWS).encode(),
    "workbook": workbook([["Sales"], [], NAMES, *ROWS]),
    "repeated header": CLEAN.replace("\n,12", "\nuser,code,price,at,note\n,12").encode(),
}


def load(database, content, **options):
    path = database.folder / "file"
    path.write_bytes(content)
    create_table(Address.parse(database.url, "URL"), "new.t", read_file(path, FileOptions(**options)))
    return database.sql("TABLE new.t")


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_give_the_clean_table(database, form):
    assert load(database, SAME[form]) == ROWS
    assert list(database.frame("TABLE new.t")) == ["user", "code", "price", "at", "note"]


def test_too_much_is_refused_before_it_is_unpacked(database, monkeypatch):
    monkeypatch.setattr("ease_pipeline.onboarding.files.options.LARGEST_FILE", 100_000)
    for content in (gzip.compress(b"1,2\n" * 30_000), workbook([["x" * 30_000 + str(n), n] for n in range(5)])):
        with pytest.raises(EaseError, match="Unpacked, the file takes over"):
            load(database, content)


def test_cp1252_is_never_chosen_in_silence(database, caplog):
    load(database, "id,name\n1,Привет\n".encode("cp1251"))
    assert "cp1252, as in '1,Ïðèâåò'" in caplog.text


def test_no_header(database):
    assert load(database, CLEAN.partition("\n")[2].encode()) == ROWS


def test_serial_dates_and_a_stray_word_are_reported(database, caplog):
    rows = load(database, b"order date,n\n40525.5,1\n40526,2\n40527,3\n40528,about 4\n")
    assert rows[0] == (datetime.fromisoformat("2010-12-13 12:00"), "1")
    assert "a spreadsheet's dates" in caplog.text
    assert "no numbers: 'about 4'" in caplog.text


def test_parquet(database):
    frame = pd.DataFrame(ROWS, columns=NAMES, index=[5, 3]).astype({"code": "category"})
    assert load(database, frame.to_parquet()) == ROWS
    assert database.value('SELECT DISTINCT pg_typeof("user")::text FROM new.t') == "bigint"


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        (
            b"id,day\n1,01/02/2024\n",
            "--date-order",
            {"date_order": "dmy"},
            (1, datetime.fromisoformat("2024-02-01").date()),
        ),
        (b"id;n\n1;1.234\n", "--decimal", {"decimal": ","}, (1, 1234)),
        (b'id,n\n1,"1,234"\n', "--decimal", {"decimal": ","}, (1, Decimal("1.234"))),
        (b"ann,tea\nbob,jam\n", "--no-header", {"header": False}, ("ann", "tea")),
        ("id,name\n1,はい、\n".encode("shift_jis"), "--encoding", {"encoding": "shift_jis"}, (1, "はい、")),
        (b"a~~b\n1~~2\n", "--separator", {"separator": "~~"}, (1, 2)),
        (b"1,a|b\n2,c|d\n", "--separator", {"separator": ","}, (1, "a|b")),
        (b'id\tname\n1\t"Heroes" (live)\n', "Line 2 .*\n.*--no-quotes", {"quotes": False}, (1, '"Heroes" (live)')),
        (b'id,name\n1,"a\n2,b"\n', "--quotes", {"quotes": True}, (1, "a\n2,b")),
        (b"a,b,c\n1,2,3\n4,5,6\n2 rows\n", "Line 4 has 1 fields", {"skip_footer": 1}, (1, 2, 3)),
        (workbook([["a", "b"], [1, 2]], [["c", "d"], [3, 4]]), "--sheet", {"sheet": "Sheet2"}, (3, 4)),
        (b"a,b,c\n1,2,3\nTotal,,3\n", "--skip-footer", {"skip_footer": 1}, (1, 2, 3)),
        (b"a,b\n1,1.23457E+12\n2,5\n", "rounded", {"text": ["b"]}, (1, "1.23457E+12")),
        (b"a,b\n1,2024-02-30\n2,2024-02-01\n", "2024-02-30 is no date", {"text": ["b"]}, (1, "2024-02-30")),
    ],
)
def test_what_is_ambiguous_is_named_with_the_flag_that_settles_it(database, content, message, options, first):
    with pytest.raises(EaseError, match=message):
        load(database, content)
    assert load(database, content, **options)[0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"user,item\n", "no rows"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PAR1", "damaged"),
        (b'{"a": 1}\n{"a": \n', "Line 2 is no JSON"),
        (b'[{"a": 1}]', "one JSON array"),
        pytest.param(b"1," * 1601 + b"\n", "over 1,600 columns", id="wide"),
        pytest.param(b"user,item\n1,2\n3," + b"x" * 2**24 + b"y\n", "Line 3 has a cell of over 16", id="long"),
        (b"PK\x03\x04", "workbook"),
        (b"a,b\n1,2024-01-01 25:61\n", "out of range"),
        (b'a,b\n1,"x\n2,y\n', "never closed"),
    ],
)
def test_a_failed_load_leaves_nothing(database, content, message):
    with pytest.raises(EaseError, match=message):
        load(database, content)
    assert database.value("SELECT to_regnamespace('new')") is None


def test_an_existing_table_is_never_touched(database):
    load(database, SAME["clean"])
    with pytest.raises(EaseError, match="exists already"):
        load(database, b"a,b\n1,2\n")
    assert database.sql("TABLE new.t") == ROWS


def test_epinions_has_no_header(database):
    loaded = database.json(
        "load", path_of("epinions/train.tsv"), "--table", "trust", "--columns", "user_id,item_id,one,other"
    )
    assert loaded["rows"] == 237_022
    assert set(loaded["columns"].values()) == {"bigint"}

import gzip
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from replication.cli.main import main
from replication.inputs.files.read_table import FileOptions, read_table

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "y": RNG.normal(2000, 900, 80).round(2),
        "w": 1.0 * RNG.integers(2, size=80),
        "age": 1.0 * RNG.integers(20, 60, 80),
        "wage": np.where(RNG.random(80) < 0.1, np.nan, RNG.lognormal(size=80)),
        "town": RNG.choice(["köln", "bonn, west", "ulm"], 80),
    },
    pd.RangeIndex(1, 81),
)


def text(frame=CLEAN, **options):
    return frame.to_csv(index=False, **options)


def aligned(side):
    cells = CLEAN.assign(town='"' + CLEAN["town"] + '"').astype(object).fillna("NA").to_numpy()
    return "".join("".join(f"{cell!s:{side}24}" for cell in row) + "\n" for row in [CLEAN.columns, *cells])


def read(path, encoding=None, decimal=None):
    return read_table(path, FileOptions(encoding, decimal))[0]


RESAVED = {
    "clean": text(),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "tabs": text(sep="\t"),
    "bars": text(sep="|"),
    "spaces": text(sep=" ", na_rep="NA"),
    "spaces, with empty fields": text(sep=" "),
    "a space after the header": text(sep=" ", na_rep="NA").replace("\n", " \n", 1),
    "a space after the header, and empty fields": text(sep=" ").replace("\n", " \n", 1),
    "a comma after the header": text().replace("\n", ",\n", 1),
    "aligned to the right": aligned(">"),
    "aligned to the left": aligned("<"),
    "aligned, under a title": "The second wave\r\n\r\n" + aligned(">").replace("\n", "\r\n"),
    "aligned, with decimal commas": aligned(">").replace(".", ","),
    "Windows": "\ufeff" + text(lineterminator="\r\n"),
    "old Mac": text(lineterminator="\r"),
    "title": "Survey, second wave\n\n" + text(),
    "padded title": "Survey;;;;\n;;;;\n" + text(sep=";", decimal=","),
    "empty rows": text().replace("\n", "\n\n,,,,\n  \n", 3),
    "trailing separators": text().replace("\n", ",\n"),
    "letter case and words": text(CLEAN.assign(w=CLEAN["w"].map({1: "Yes", 0: "NO"}))),
    "R's write.table": CLEAN.to_csv(sep=" ", na_rep="NA", index_label=False),
    "row names with gaps": CLEAN.set_axis(CLEAN.index**2).to_csv(),
    "separators after the data only": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "questions below the names": text().replace("\n", "\nScore,Saw the offer,Your age,Pay,Town\n", 1),
    "groups above the names": "Trial,Trial,Person,Person,Person\n" + text(),
    "Excel's separator line": "sep=;\n" + text(sep=";"),
    "a row of sums": text() + text(CLEAN.sum().to_frame().T.assign(town="Total"), header=False),
    "Stata's missing values": text(na_rep=".b"),
    "spreadsheet errors": text(na_rep="#DIV/0!"),
    "thousands": text(CLEAN.assign(y=CLEAN["y"].map("{:,.2f}".format)), na_rep="."),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_reads_the_same(tmp_path, name):
    (tmp_path / "data.csv").write_bytes(RESAVED[name].encode())
    pd.testing.assert_frame_equal(read(tmp_path / "data.csv"), CLEAN, check_exact=True)


@pytest.mark.parametrize("suffix", ["tab", "xlsx"])
def test_columns_under_blank_headings_are_named_by_their_place(tmp_path, suffix):
    path, headings = tmp_path / f"data.{suffix}", {"header": ["y", "", "", "wage", ""], "index": False}
    CLEAN.to_excel(path, **headings) if suffix == "xlsx" else CLEAN.to_csv(path, sep="\t", **headings)
    expected = CLEAN.set_axis(["y", "unnamed 2", "unnamed 3", "wage", "unnamed 5"], axis=1)
    pd.testing.assert_frame_equal(read(path), expected, rtol=1e-14)


def test_a_sparse_first_row_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("y,,,,w\n1,2,,,\n3,4,5,6,7\n8,9,1,2,3\n")
    assert read(tmp_path / "a.csv")["y"].tolist() == [1, 3, 8]


def test_stata_parquet_and_excel_read_the_same_and_name_numbers_stored_as_text(tmp_path):
    frame = CLEAN.assign(age=CLEAN["age"].astype(str))
    frame.to_stata(tmp_path / "data.dta", write_index=False, version=118)
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_excel(tmp_path / "data.xlsx", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        found, notes = read_table(path, FileOptions())
        pd.testing.assert_frame_equal(found, CLEAN, check_dtype=False, rtol=1e-14)
        assert notes == ["Column 'age' has numbers stored as text, which were read as numbers."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", text().encode("cp1252"), "--encoding"),
        ("a.csv", text().encode("utf-16"), "--encoding"),
        ("a.csv", text(header=False).encode(), "needs a header"),
        (
            "a.csv",
            ("Survey,,,,\n" + text(header=False)).encode(),
            "row 2 has 5 fields, but row 1 above it names 1",
        ),
        ("a.txt", aligned(">").replace("wage", "net wage").encode(), "5 fields, but row 1 above it names 6"),
        ("a.txt", aligned(">").replace("NA", "  ").encode(), "Expected 5 columns, got 4"),
        ("a.csv", (text() + "1,0,30\n").encode(), "Expected 5 columns, got 3"),
        ("a.csv", b"y;w;x\n1.234;1;2\n2.500;0;3\n", "'1.234' in column 'y' could have"),
        ("a.csv", b"y;w;x\n1.2;1;2,5\n2.5;0;3\n", "'y' has decimal points and column 'x' decimal commas"),
        ("a.csv", b"y,w,x,x\n1,1,2,3\n", "more than one column named 'x'"),
        (
            "a.csv",
            text(CLEAN.assign(age=CLEAN["age"].map("${}".format))).encode(),
            "'age' has numbers stored as text",
        ),
        ("a.csv", text(CLEAN.rename(columns={"y": "y1"})).encode(), "no column 'y'"),
        ("a.csv", text().encode("utf-16-le").replace(b"\xf6", b"o"), "--encoding utf-16"),
        ("a.csv", text().replace("\n", "\n\0", 1).encode(), "line 2 holds a NUL byte"),
        ("a.csv", b"", "it is empty"),
        ("a.xlsx", b"", "it is empty"),
        ("a.csv.gz", gzip.compress(text().encode())[:-30], "ended before"),
        ("a.dta.gz", b"junk", "Unpack it"),
        ("a.zip", b"junk", "a.zip"),
        ("a.sav", b"junk", "is no .sav file"),
        ("a.sas7bdat", b"junk", "is no .sas7bdat file"),
        ("a.rds", b"junk", "a.rds"),
        ("a.csv", b"y,w,x\n", "no rows"),
        ("a.xlsx", b"junk", "a.xlsx"),
        ("a.dta", b"junk", "a.dta"),
        ("a.parquet", b"junk", "a.parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(tmp_path, capsys, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert (
        main(["audit", str(tmp_path / name), "--outcome", "y", "--treatment", "w", "--out", str(tmp_path)])
        == 2
    )
    assert message in capsys.readouterr().err


def test_the_options_settle_what_is_ambiguous(tmp_path):
    (tmp_path / "a.csv").write_bytes("größe;w\n1.234;1\n".encode("cp1252"))
    assert read(tmp_path / "a.csv", "cp1252", ",").loc[1, "größe"] == 1234
    assert read(tmp_path / "a.csv", "cp1252", ".").loc[1, "größe"] == 1.234


def test_classes_lists_each_class_with_its_chances(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(text(CLEAN[["age", "wage"]].assign(agesq=CLEAN["age"] ** 2)))
    assert main(["classes", str(tmp_path / "a.csv"), "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert listed["classes"] == [["age", "agesq"], ["wage"]]
    chances = pd.DataFrame(listed["offer_chances"])
    assert chances["random_forest_with_copies"].tolist() == pytest.approx([2 / 3, 1 / 3])
    assert chances["random_forest_without_copies"].tolist() == pytest.approx([1 / 2, 1 / 2])


def test_markup_and_formulas_in_names_stay_text(tmp_path, capsys):
    names = {"y": "$y_{$<b>", "age": "=1+1", "wage": "<script>\x1b[31m"}
    frame = CLEAN.assign(**{"@SUM(A1)": -CLEAN["age"], "+twice": 2 * CLEAN["wage"]}).rename(columns=names)
    (tmp_path / "a.csv").write_text(text(frame))
    arguments = ["--outcome", names["y"], "--treatment", "w", "--trees", "5", "--out", str(tmp_path / "out")]
    assert main(["audit", str(tmp_path / "a.csv"), *arguments]) == 0
    assert "\x1b" not in capsys.readouterr().out
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    assert ["=1+1", "@SUM(A1)"] in json.loads((tmp_path / "out/audit.json").read_text())["classes"]
    assert [set("=@") & set(path.read_text()) for path in (tmp_path / "out").glob("*.csv")] == [set()] * 3


def test_the_input_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "effects.csv").write_text(text())
    arguments = ["--outcome", "y", "--treatment", "w", "--out", str(tmp_path)]
    assert main(["audit", str(tmp_path / "effects.csv"), *arguments]) == 2
    assert "would overwrite" in capsys.readouterr().err


def run(capsys, frame, path, *arguments):
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    assert main([arguments[0], str(path), *map(str, arguments[1:])]) == 0
    return capsys.readouterr().out


def strict_json(printed):
    return json.loads(printed, parse_constant=pytest.fail)


@pytest.mark.slow
def test_json_parses_for_near_copies_and_every_type_of_column(tmp_path, capsys):
    rng = np.random.default_rng(1)
    female, count = rng.integers(2, size=600), pd.Series(rng.integers(1, 9, 600))
    frame = pd.DataFrame(
        {
            "y": rng.normal(size=600),
            "w": rng.random(600) < 0.5,
            "female": female,
            "male": np.r_[female[0], 1 - female[1:]],
            "day": pd.to_datetime(count, unit="D", utc=True),
            "wait": pd.to_timedelta(count, unit="h"),
            "exact": count.map(Decimal),
            "long": (2**60 + count).astype("Int64").mask(count == 3),
            "band": pd.cut(count, 3, labels=["low", "middle", "high"]),
            "bytes": count.map(lambda number: bytes([200 + number])),
            "nothing": None,
        }
    )
    listed = strict_json(run(capsys, frame, tmp_path / "a.parquet", "classes", "--json"))
    assert ["female", "male"] in [near["columns"] for near in listed["near_copies"]]
    assert ["day", "wait", "exact"] in listed["classes"]
    roles = ["--outcome", "y", "--treatment", "w", "--trees", 2, "--cores", 1, "--out", tmp_path]
    run(capsys, frame, tmp_path / "a.parquet", "audit", *roles)
    saved = strict_json((tmp_path / "audit.json").read_text())
    assert saved["near_copies"] == listed["near_copies"]
    assert saved["summary"][:2] == [
        "Covariates used: female, male, day, wait, exact, long, band, bytes.",
        "Column 'nothing' is empty, so it was left out.",
    ]


def test_a_pair_that_differs_only_in_its_gaps_is_called_that(tmp_path, capsys):
    frame = CLEAN[["age"]].assign(agesq=CLEAN["age"].iloc[2:] ** 2)
    assert "differ only in their missing cells: {age, agesq}" in run(
        capsys, frame, tmp_path / "a.csv", "classes"
    )


def test_declared_codes_reach_every_command(tmp_path, capsys):
    frame = CLEAN.assign(
        y=CLEAN["y"].mask(CLEAN.index < 4, -99.0),
        age=CLEAN["age"].astype(object).mask(CLEAN.index == 9, "Refused"),
    )
    roles = ["--outcome", "y", "--treatment", "w", "--drop-incomplete", "--out", tmp_path]
    for command in (["classes"], ["audit", *roles]):
        printed = run(capsys, frame, tmp_path / "a.csv", *command, "--missing", "-99", "age=refused")
        assert "read as missing: 1 in 'age', 3 in 'y'." in printed


def test_too_little_memory_is_a_message(tmp_path, capsys, monkeypatch):
    (tmp_path / "a.csv").write_text(text())
    for step in ("cli.user_data.find_redundancy", "inputs.files.read_table.typed_columns"):
        monkeypatch.setattr(f"replication.{step}", lambda *_: np.empty(2**58, np.uint8))
        assert main(["classes", str(tmp_path / "a.csv")]) == 2
        assert "free memory" in capsys.readouterr().err

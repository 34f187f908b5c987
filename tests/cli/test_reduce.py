import struct
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pyreadstat
import pytest
import rdata

from replication.cli.main import main

ROWS = 60
RNG = np.random.default_rng(0)
AGE = RNG.integers(20, 45, ROWS)
TABLE = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "age": AGE,
        "agesq": AGE**2,
        "pay": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.lognormal(size=ROWS)),
        "old": 1 * (AGE > 30),
        "race": RNG.integers(1, 4, ROWS),
        "town": RNG.choice(["Köln", "=1+1", 'a, "b"', "ULM"], ROWS),
        "wave": 1,
    }
)
REDUNDANT = ["agesq", "old"]
KEPT = TABLE.drop(columns=REDUNDANT)


def reduce(source, name=None, *options):
    out, before = source.with_name(name or f"out{source.suffix}"), source.read_bytes()
    assert main(["reduce", str(source), "--out", str(out), *options]) == 0
    assert source.read_bytes() == before
    return out


@pytest.mark.parametrize(
    "dialect",
    [
        {"index": False},
        {"index": False, "sep": ";", "decimal": ",", "na_rep": "NA", "encoding": "utf-8-sig"},
        {"sep": "\t", "index_label": False, "float_format": "%.20f", "na_rep": ".a"},
        {},
    ],
)
def test_text_keeps_every_spelling(tmp_path, capsys, dialect):
    spelled = TABLE.assign(zip=RNG.choice(["00501", "90210"], ROWS), yes=RNG.choice(["Yes", "no"], ROWS))
    spelled.to_csv(tmp_path / "a.csv", **dialect)
    spelled.drop(columns=REDUNDANT).to_csv(tmp_path / "expected.csv", **dialect)
    assert reduce(tmp_path / "a.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()
    assert "Removed old: age offers all its splits." in capsys.readouterr().out


@pytest.mark.parametrize("name", ["b.csv", "b.csv.gz", "b.csv.zip"])
@pytest.mark.parametrize("source", ["a.tsv", "a.parquet"])
def test_other_formats_can_become_csv(tmp_path, source, name):
    TABLE.to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    TABLE.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_csv(reduce(tmp_path / source, name)), KEPT, check_exact=True)


def test_kept_columns_stay_and_absorb_nothing(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    assert list(pd.read_csv(reduce(tmp_path / "a.csv", None, "--keep", "age"))) == list(
        TABLE.drop(columns="old")
    )


def test_stata_keeps_labels_dates_and_missing_codes(tmp_path):
    frame = TABLE.assign(pay=TABLE["pay"].astype(object).fillna("b"), day=RNG.integers(20000, 20100, ROWS))
    pyreadstat.write_dta(
        frame,
        tmp_path / "a.dta",
        file_label="A survey",
        column_labels={"age": "Âge", "agesq": "Its square"},
        variable_value_labels={"race": {1: "a", 2: "b", 3: "c", 9: "unused"}, "old": {0: "no", 1: "yes"}},
        missing_user_values={"pay": ["b"]},
        variable_format={"day": "%td"},
    )
    with (
        pd.read_stata(tmp_path / "a.dta", iterator=True, convert_missing=True) as old,
        pd.read_stata(reduce(tmp_path / "a.dta"), iterator=True, convert_missing=True) as new,
    ):
        pd.testing.assert_frame_equal(new.read(), old.read().drop(columns=REDUNDANT), check_exact=True)
        assert (new.data_label, new.variable_labels()["age"]) == ("A survey", "Âge")
        assert [labels[9] for labels in new.value_labels().values()] == ["unused"]


@pytest.mark.parametrize("gap", [".", ".a"])
@pytest.mark.parametrize("gaps", [100, 180])
@pytest.mark.parametrize("kind", ["int8", "float64"])
def test_stata_keeps_a_column_that_starts_with_missing_values(tmp_path, kind, gaps, gap):
    frame = pd.concat([TABLE[["age", "agesq"]]] * 3, ignore_index=True)
    frame["later"] = np.r_[[99] * gaps, np.arange(180 - gaps) % 7].astype(kind)
    labels = {"later": {1: "one", 2147483622: "refused", 2147483623: "unused"}}  # .a and .b
    frame.to_stata(tmp_path / "a.dta", write_index=False, version=118, value_labels=labels)
    # pandas writes no lettered codes, so they replace the bytes of the 99s.
    codes = {"int8": {".": "65", ".a": "66"}, "float64": {".": "000000000000e07f", ".a": "000000000001e07f"}}
    start, rest = (tmp_path / "a.dta").read_bytes().split(b"<data>")
    rows = frame.astype({"age": "int32", "agesq": "int32"}).to_records(index=False)
    rows["later"][:gaps] = np.frombuffer(bytes.fromhex(codes[kind][gap]), kind)
    (tmp_path / "a.dta").write_bytes(start + b"<data>" + rows.tobytes() + rest[rows.nbytes :])
    options = {"iterator": True, "convert_missing": True, "convert_categoricals": False}
    with pd.read_stata(reduce(tmp_path / "a.dta"), **options) as new:
        assert [*map(str, new.read()["later"][:gaps])] == [gap] * gaps
        assert [*new.value_labels().values()] == [labels["later"]]
    found = pd.read_stata(tmp_path / "out.dta", convert_categoricals=False)
    assert found["later"][gaps:].tolist() == frame["later"][gaps:].tolist()


def test_a_label_that_stata_cannot_hold_is_refused_by_its_column(tmp_path, capsys):
    TABLE.to_stata(tmp_path / "a.dta", version=118, variable_labels={"race": "é" * 80})
    reduce(tmp_path / "a.dta")
    (tmp_path / "b.dta").write_bytes((tmp_path / "a.dta").read_bytes().replace("é".encode(), b"ee"))
    assert main(["reduce", str(tmp_path / "b.dta"), "--out", str(tmp_path / "c.dta")]) == 2
    assert "column 'race' has a label over Stata's 80 characters" in capsys.readouterr().err
    assert not (tmp_path / "c.dta").exists()


def test_spss_sets_that_are_not_kept_are_named(tmp_path, capsys):
    pyreadstat.write_sav(TABLE, tmp_path / "a.sav")
    reduce(tmp_path / "a.sav")
    assert "sets" not in capsys.readouterr().out.replace(str(tmp_path), "")
    sets, dictionary_end = b"$traits=C 6 Traits race wave\n", struct.pack("<2i", 999, 0)
    record = struct.pack("<4i", 7, 7, 1, len(sets)) + sets
    content = (tmp_path / "a.sav").read_bytes()
    (tmp_path / "a.sav").write_bytes(content.replace(dictionary_end, record + dictionary_end, 1))
    reduce(tmp_path / "a.sav")
    assert "Multiple-response sets were not kept: $traits." in capsys.readouterr().out


def test_a_sheet_keeps_its_durations(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["wait", "age"])
    for number, hours in enumerate(AGE[::-1].tolist(), start=2):
        workbook.active.append([hours / 24, AGE[number - 2]])
        workbook.active.cell(number, 1).number_format = "h:mm"
    workbook.save(tmp_path / "a.xlsx")
    found = openpyxl.load_workbook(reduce(tmp_path / "a.xlsx")).active["A"][1:]
    assert [cell.value for cell in found] == [timedelta(hours=hours) for hours in AGE[::-1].tolist()]


def test_spss_keeps_labels_and_missing_ranges(tmp_path):
    about = {
        "variable_value_labels": {"race": {1: "a", 2: "b", 3: "c"}},
        "missing_ranges": {"pay": [{"lo": -9, "hi": -1}]},
    }
    pyreadstat.write_sav(TABLE.fillna(-2), tmp_path / "a.sav", **about)
    frame, found = pyreadstat.read_sav(reduce(tmp_path / "a.sav"), user_missing=True)
    pd.testing.assert_frame_equal(frame, KEPT.fillna(-2), check_dtype=False, check_exact=True)
    assert {name: getattr(found, name) for name in about} == about


def test_parquet_keeps_its_types_and_its_index(tmp_path):
    frame = TABLE.astype({"town": "category", "race": "int8"})
    frame.set_index(["id", "old"]).to_parquet(tmp_path / "a.parquet")
    out = reduce(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(out), frame.drop(columns=REDUNDANT).set_index("id"))
    assert pyarrow.parquet.read_schema(out).field("race").type == pyarrow.int8()


def test_a_sheet_keeps_its_digits_and_its_text_stays_text(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(list(TABLE))
    for number, row in enumerate(TABLE.fillna(0.1 + 0.2).itertuples(index=False), start=2):
        workbook.active.append([str(cell) for cell in row])
        for cell, value in zip(workbook.active[number], row, strict=True):
            cell.data_type = "s" if isinstance(value, str) else "n"
    workbook.save(tmp_path / "a.xlsx")
    found = pd.read_excel(reduce(tmp_path / "a.xlsx"), engine="openpyxl")
    pd.testing.assert_frame_equal(found, KEPT.fillna(0.1 + 0.2), check_exact=True)


def test_r_keeps_factors_whose_symbols_a_removed_column_introduced(tmp_path):
    frame = TABLE.assign(old=TABLE["old"].astype("str")).astype({"old": "category", "town": "category"})
    rdata.write_rds(tmp_path / "a.rds", frame)
    expected = rdata.read_rds(tmp_path / "a.rds").drop(columns=REDUNDANT)
    pd.testing.assert_frame_equal(
        rdata.read_rds(reduce(tmp_path / "a.rds")), expected, check_column_type=False
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.dta", "would overwrite"),
        ("link.dta", "would overwrite"),
        ("b.xlsx", "must end in .dta or .csv"),
        ("b.csv", "'race' has value labels"),
    ],
)
def test_nothing_is_overwritten_or_lost(tmp_path, capsys, name, message):
    pyreadstat.write_dta(TABLE, tmp_path / "a.dta", variable_value_labels={"race": {1: "a"}})
    (tmp_path / "link.dta").hardlink_to(tmp_path / "a.dta")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["reduce", str(tmp_path / "a.dta"), "--out", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

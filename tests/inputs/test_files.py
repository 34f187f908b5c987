import re
import sys
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from replication import read_data

ROWS = 120
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "y": RNG.normal(10, 2, ROWS).round(2),
        "w": 1.0 * RNG.integers(2, size=ROWS),
        "age": 1.0 * RNG.integers(20, 60, ROWS),
        "pay": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.lognormal(3, size=ROWS).round(2)),
        "town": RNG.choice(["Köln", "Nan", "Ulm"], ROWS),
    },
    pd.RangeIndex(1, ROWS + 1),
)
PAIRS = np.arange(ROWS) // 2


def assert_clean(data):
    pd.testing.assert_frame_equal(pd.concat([data.y, data.w, data.X], axis=1), CLEAN, check_exact=True)


def cell_rows(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def workbook_of(frame):
    workbook = openpyxl.Workbook()
    for row in cell_rows(frame):
        workbook.active.append(row)
    return workbook


def write_xls(frame, path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for place, cell in np.ndenumerate(np.array(cell_rows(frame), dtype=object)):
        sheet.write(*place, cell)
    workbook.save(path)


WRITERS = {
    **dict.fromkeys(
        ["csv", "csv.gz", "csv.bz2", "csv.xz", "csv.zip"], lambda frame, path: frame.to_csv(path, index=False)
    ),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: workbook_of(frame).save(path),
    "xls": write_xls,
    "rds": lambda frame, path: rdata.write_rds(
        path, frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))
    ),
}


def saved(frame, folder, suffix="csv"):
    WRITERS[suffix](frame, folder / f"data.{suffix}")
    return folder / f"data.{suffix}"


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_the_same(tmp_path, suffix):
    assert_clean(read_data(saved(CLEAN, tmp_path, suffix), "y", "w"))


@pytest.mark.parametrize("suffix", ["dta", "sav", "parquet", "xlsx", "rds"])
def test_a_typed_formats_text_is_text(tmp_path, suffix):
    frame = CLEAN.assign(country=np.resize(["BW", "NA", "ZA"], ROWS), zip=np.resize(["01234", "90210"], ROWS))
    X = read_data(saved(frame, tmp_path, suffix)).X
    assert X[["country", "zip"]].to_numpy().tolist() == frame[["country", "zip"]].to_numpy().tolist()


IDS = {
    "long": [str(110101199001010000 + pair) for pair in PAIRS.tolist()],
    "dotted": [f"{pair // 20}.{pair % 20 + 1}" for pair in PAIRS],
    "cased": [f"{'aA'[pair % 2]}{pair // 2}" for pair in PAIRS],
    "padded": ["0" * (pair % 2) + str(pair // 2) for pair in PAIRS],
}


@pytest.mark.parametrize("suffix", ["csv", "dta", "xlsx"])
@pytest.mark.parametrize("kind", IDS)
def test_cluster_ids_stay_as_written(tmp_path, kind, suffix):
    data = read_data(saved(CLEAN.assign(home=IDS[kind]), tmp_path, suffix), "y", "w", clusters="home")
    assert data.clusters.tolist() == IDS[kind]


@pytest.mark.parametrize("kind", ["long", "cased", "padded"])
def test_codes_among_the_covariates_stay_apart(tmp_path, kind):
    codes = IDS[kind][:12] * 10
    assert read_data(saved(CLEAN.assign(code=codes), tmp_path)).X["code"].tolist() == codes


def test_long_integers_with_gaps_stay_exact(tmp_path):
    ids = pd.array([None, *map(int, IDS["long"][1:])], "Int64")
    data = read_data(
        saved(CLEAN.assign(home=ids), tmp_path, "parquet"), clusters="home", drop_incomplete=True
    )
    assert data.clusters.tolist() == ids[1:].tolist()


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_say_what_numbers_are(tmp_path, write):
    path = tmp_path / f"data.{write.__name__[-3:]}"
    frame = CLEAN.assign(y=CLEAN["y"].mask(CLEAN.index < 4, -99), w=2 - CLEAN["w"], race=1 + PAIRS % 3)
    races = {1: "white", 2: "black", 3: "other"}
    labels = {"y": {-99: "Skipped"}, "w": {1: "Yes", 2: "No"}, "race": races, "age": {59: "59 or more"}}
    write(frame, path, variable_value_labels=labels)
    with pytest.raises(ValueError, match=r"'y' holds -99 \(labelled 'Skipped'\)"):
        read_data(path, "y", "w")
    data = read_data(path, "y", "w", missing=[-99], drop_incomplete=True)
    assert data.w.equals(CLEAN["w"][3:])
    assert data.X["age"].equals(CLEAN["age"][3:])
    assert data.X["race"].tolist() == frame["race"][3:].map(races).tolist()
    assert not data.X["race"].cat.ordered
    assert read_data(path, "race").y.tolist() == frame["race"].tolist()
    assert read_data(path, treatment="race").w.tolist() == frame["race"].map(races).tolist()


def test_a_formats_own_missing_codes_are_missing(tmp_path):
    gaps = CLEAN["pay"].isna()
    lettered = CLEAN.assign(pay=CLEAN["pay"].astype(object).mask(gaps, "a"))
    pyreadstat.write_dta(lettered, tmp_path / "a.dta", missing_user_values={"pay": ["a"]})
    pyreadstat.write_sav(CLEAN.fillna(-1), tmp_path / "a.sav", missing_ranges={"pay": [{"lo": -9, "hi": -1}]})
    for path in tmp_path.iterdir():
        assert_clean(read_data(path, "y", "w"))


def test_mostly_missing_numbers_are_still_numbers(tmp_path):
    pay = CLEAN["pay"].mask(PAIRS % 3 > 0)
    lettered = pay.astype(object).fillna(pd.Series(np.resize([".a", ".z"], ROWS), CLEAN.index))
    assert read_data(saved(CLEAN.assign(pay=lettered), tmp_path)).X["pay"].equals(pay)


def test_dates_are_covariates(tmp_path):
    frame = CLEAN.assign(year=pd.to_datetime((1990 + PAIRS % 9).astype(str)))
    frame.to_stata(tmp_path / "a.dta", convert_dates={"year": "ty"}, write_index=False, version=118)
    for path in [tmp_path / "a.dta", *(saved(frame, tmp_path, suffix) for suffix in ("csv", "sav", "xlsx"))]:
        assert pd.to_datetime(read_data(path, "y", "w").X["year"]).tolist() == frame["year"].tolist()


HOURS = pd.Series(np.resize([0, 6.5, 23, 24, 33, np.nan, 100, 2000], ROWS), CLEAN.index)


def assert_in_seconds(path):
    data = read_data(path, "y", "w")
    np.testing.assert_allclose(data.X["wait"], HOURS * 3600, rtol=1e-12)
    assert "Column 'wait' holds times or durations, which were read as seconds." in data.notes


@pytest.mark.parametrize(("suffix", "shown"), [("sav", "TIME8"), ("sav", "DTIME11"), ("xpt", "TIME8.")])
def test_durations_do_not_wrap_at_24_hours(tmp_path, suffix, shown):
    path = tmp_path / f"a.{suffix}"
    WRITERS[suffix](CLEAN.assign(wait=HOURS * 3600), path, variable_format={"wait": shown})
    assert_in_seconds(path)


@pytest.mark.parametrize("gap", [None, "NA"])
@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
@pytest.mark.parametrize("shown", ["h:mm", "[h]:mm"])
def test_a_sheets_durations_do_not_become_dates(tmp_path, shown, epoch, gap):
    workbook = workbook_of(CLEAN.assign(wait=(HOURS / 24).astype(object).where(HOURS.notna(), gap)))
    workbook.epoch = epoch
    for cell in workbook.active["F"]:
        cell.number_format = shown
    workbook.save(tmp_path / "a.xlsx")
    assert_in_seconds(tmp_path / "a.xlsx")


def test_a_zero_among_a_sheets_dates_does_not_make_them_durations(tmp_path):
    workbook = workbook_of(CLEAN.assign(born=pd.to_datetime((1901 + PAIRS % 30).astype(str))))
    workbook.active["F2"] = 0
    workbook.save(tmp_path / "a.xlsx")
    assert not any("seconds" in note for note in read_data(tmp_path / "a.xlsx", exclude=["born"]).notes)


def test_parquets_decimals_and_index_are_columns(tmp_path):
    frame = CLEAN.assign(**{name: CLEAN[name].dropna().astype("str").map(Decimal) for name in ("w", "pay")})
    data = read_data(saved(frame.set_index(["age", "town"]), tmp_path, "parquet"), "y", "w")
    assert_clean(data._replace(X=data.X[["age", "pay", "town"]]))


def test_merged_cells_are_filled_and_hidden_sheets_passed_over(tmp_path):
    workbook = workbook_of(CLEAN.assign(state=[f"s{row // 30}" for row in range(ROWS)]))
    workbook.active.insert_rows(1)
    workbook.active["A1"] = "A title"
    for cells in ["A1:F1", *(f"F{top}:F{top + 29}" for top in range(3, ROWS, 30))]:
        workbook.active.merge_cells(cells)
    hidden = workbook.create_sheet("old")
    hidden.sheet_state = "hidden"
    for row in cell_rows(pd.concat([CLEAN] * 3)):
        hidden.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_data(tmp_path / "a.xlsx").X["state"].value_counts().tolist() == [30] * 4
    assert len(read_data(tmp_path / "a.xlsx", sheet="OLD").X) == 3 * ROWS


def test_error_cells_are_missing_and_named(tmp_path):
    data = read_data(saved(CLEAN.astype({"pay": object}).fillna("#DIV/0!"), tmp_path, "xlsx"), "y", "w")
    assert_clean(data)
    assert "Column 'pay' holds the error #DIV/0!, which was read as missing." in data.notes


@pytest.mark.parametrize(
    ("cell", "computed"),
    [
        ("><f>C2^2</f><v/>", False),
        ("><f>C2^2</f><v>0</v>", False),
        ("><f>C2^2</f><v>4</v>", True),
        (' t="str"><f>""</f><v></v>', True),
    ],
)
def test_formulas_without_values_are_refused_where_they_are_used(tmp_path, cell, computed):
    path = tmp_path / "a.xlsx"
    with (
        zipfile.ZipFile(saved(CLEAN.assign(agesq="=1"), tmp_path, "xlsx")) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(r"><f>1</f><v ?(/>|></v>)", cell, old.read(name).decode()))
    if computed:
        assert_clean(read_data(path, "y", "w"))
        return
    with pytest.raises(ValueError, match="'agesq' holds formulas that were never computed"):
        read_data(path)
    assert_clean(read_data(path, "y", "w", exclude=["agesq"]))


def test_empty_and_oversized_workbooks_are_called_that(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="sheet 'Sheet' is empty"):
        read_data(tmp_path / "a.xlsx")
    workbook.active["A1"] = workbook.active["XFD1048576"] = "y"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="stray cell"):
        read_data(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", ["csv.gz", "dta", "parquet"])
def test_too_many_cells_are_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("replication.inputs.files.cells.MOST_CELLS", 500)
    with pytest.raises(ValueError, match="the limit is 500 cells"):
        read_data(saved(CLEAN, tmp_path, suffix))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    path = saved(CLEAN, tmp_path, "rds")
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ValueError, match=r"pip install .*\[r\]"):
        read_data(path)


@pytest.mark.parametrize("code", [0, "not asked"])
def test_a_code_of_zero_is_not_mistaken_for_no(tmp_path, code):
    frame = CLEAN.assign(w=(2 - CLEAN["w"]).mask(CLEAN.index == 1, 0), said=np.resize(["yes", "no"], ROWS))
    labels = {"w": {0: "Not asked", 1: "yes", 2: "no"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels)
    data = read_data(tmp_path / "a.dta", "y", "w", missing=[code], drop_incomplete=True)
    assert data.w.equals(CLEAN["w"][1:])
    assert data.X["said"].tolist() == np.resize([0, 1], ROWS - 1).tolist()


@pytest.mark.parametrize("clusters", [None, "town"])
@pytest.mark.parametrize("other", ["ST. JOHN'S", "St. John’s", "St.\N{NO-BREAK SPACE}John's"])
def test_labels_that_look_alike_are_named(tmp_path, clusters, other):
    path = saved(CLEAN.assign(town=np.resize(["St. John's", other, "Ulm"], ROWS)), tmp_path)
    assert f"{other!r}, which were kept apart" in read_data(path, clusters=clusters).notes[-1]

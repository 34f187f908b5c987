import numpy as np
import pandas as pd
import pytest

from replication.inputs.copies import copies_of
from replication.inputs.missing_codes import suspected_codes
from replication.inputs.screening import usable_columns
from replication.inputs.table import split_table

ROWS = 400
RNG = np.random.default_rng(0)
X, W = RNG.normal(size=ROWS), 1.0 * RNG.integers(2, size=ROWS)
PAY = RNG.lognormal(size=ROWS) * (RNG.random(ROWS) > 0.3)
LOG_PAY = np.log(PAY, out=np.zeros(ROWS), where=PAY > 0)
ROLES = {"outcome": "y", "treatment": "w"}


def stays(column, y=PAY):
    frame = pd.DataFrame({"other": RNG.random(len(y)), "it": column})
    return "it" in usable_columns(frame, {"outcome": y, "treatment": np.resize(W, len(y))}, False).covariates


RECODED = {
    "a logarithm with zeros patched": (LOG_PAY, PAY),
    "the same of a rounded outcome": (LOG_PAY, PAY.round(2)),
    "a logarithm with zeros missing": (np.where(PAY > 1, LOG_PAY, np.nan), PAY * (PAY > 1)),
    "the level of a patched logarithm": (PAY, LOG_PAY),
    "an indicator of zero": (PAY == 0, PAY),
    "an indicator of zero in the middle": (PAY == 0, LOG_PAY),
    "an indicator with gaps": (np.where(X > 1, np.nan, PAY > 1), PAY),
    "above the median": (np.median(X) < X, X),
    "a square": (X**2, X),
    "named bins": (pd.cut(X, [-9, -1, 0, 9], labels=["low", "middle", "high"]).astype("str"), X),
    "top-coded": (np.minimum(PAY, 1), PAY),
    "any function of a few values": (X.round() % 2, X.round()),
    "filled in only for the treated": (np.where(W == 1, 1, np.nan), PAY),
}


@pytest.mark.parametrize("name", RECODED)
def test_a_recoding_is_left_out(name):
    assert not stays(*RECODED[name])


GROUP = RNG.integers(60, size=ROWS)
KEPT = {
    "a close predictor": (X + RNG.normal(size=ROWS) / 100, X),
    "a dummy with a huge effect": (GROUP % 2, 30 * (GROUP % 2) + X),
    "a count with a huge effect": (GROUP, 30 * GROUP + X),
    "the running variable of the treatment": (W + RNG.random(ROWS), PAY),
    "a trait of the state whose outcome it is": (X[GROUP], RNG.normal(size=60)[GROUP]),
    "the outcome in even rows only": (np.where(np.arange(ROWS) % 2, X[::-1], X), X),
    "a panel's first outcome": (np.repeat(X[::2], 2), X),
    "the outcome but for one late row": (np.r_[X[:-9], -X[-9], X[-8:]][np.r_[:390, 391, 390, 392:400]], X),
    "an income by which the rows are sorted": (np.sort(RNG.choice(10**5, ROWS, replace=False)), PAY),
    "one row's dummy": (X.max() == X, X),
}


@pytest.mark.parametrize("name", KEPT)
def test_what_only_predicts_stays(name):
    column, y = KEPT[name]
    assert stays(column, y)
    assert copies_of(y, [column]) == []


def test_unrelated_columns_of_small_tables_stay():
    rng = np.random.default_rng(1)
    for rows in (12, 30, 100):
        frame = (
            pd.DataFrame(rng.random((rows, 60)) < rng.random(60) / 2)
            .add_prefix("x")
            .assign(z=rng.random(rows))
        )
        for y in (rng.normal(size=rows), 1.0 * rng.poisson(2, rows)):
            assert not any("outcome" in note for note in usable_columns(frame, {"outcome": y}, False).notes)


def test_names_play_no_part():
    frame = pd.DataFrame(
        {"party_id": GROUP % 7, "pid": GROUP % 5, "index": X, "age": RNG.permutation(ROWS) + 5001}
    )
    assert usable_columns(frame, {}, False).overview == [
        "Covariates used: party_id, pid, index.",
        "Column 'age' looks like an identifier, so it was left out.",
    ]


DAYS = pd.Series(pd.Timestamp("1995-01-01") + pd.to_timedelta(GROUP * 97, "D"))


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y"],
)
def test_dates_in_text_keep_their_order(form):
    found = usable_columns(DAYS.dt.strftime(form).mask(X > 2).to_frame("day"), {}, False).covariates["day"]
    pd.testing.assert_series_equal(found, DAYS.mask(X > 2), check_names=False, check_dtype=False)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "the day or the month first"),
        (["2024-01-02", "2024-01-03", "soon"], "but also 'soon'"),
        (["31/01/65", "31/01/75"], "without a century"),
        (["1", "5", "3+"], "numbers stored as text"),
    ],
)
def test_an_unclear_order_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        usable_columns(pd.DataFrame({"it": cells}), {}, False)


def test_open_ended_numbers_keep_their_order():
    found = usable_columns(pd.DataFrame({"it": ["10+", "2", "<2", None, "10", "9"]}), {}, False).covariates[
        "it"
    ]
    assert found.cat.ordered
    assert found.cat.codes.tolist() == [4, 1, 0, -1, 3, 2]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*X, -99], [-99]),
        ([*X, -99, 998, 999], [-99, 998, 999]),
        ([*X, np.float32(999.9)], [np.float32(999.9)]),
        ([*PAY * 1e4, -9], [-9]),
        ([0, 1, 9], [9]),
        ([*range(100)], []),
        ([*range(-99, 50)], []),
        ([*range(60), 99], []),
        ([0, 1, 2, 3, 9], []),
        ([*X, 1234], []),
        ([0, 99], []),
    ],
)
def test_codes_are_suspected_only_far_from_other_values(values, codes):
    assert suspected_codes(np.array(values, float), {}) == codes


def test_a_code_in_the_outcome_stops_the_run_until_it_is_declared():
    frame = pd.DataFrame({"y": np.r_[999, 999, X[2:]], "w": W, "x": np.r_[GROUP[:-1], 999]})
    with pytest.raises(ValueError, match=r"'y' holds 999.*--missing y=999"):
        split_table(frame, ROLES, None, (), True)
    for missing, rows, gaps in [(["y=999"], ROWS - 2, 0), ([999], ROWS - 2, 1), (["none"], ROWS, 0)]:
        sample = split_table(frame, ROLES, None, (), True, missing)[0]
        assert (len(sample.outcome), sample.covariates["x"].isna().sum()) == (rows, gaps)


def test_ids_that_were_already_rounded_are_refused():
    for ids in (1e17 + GROUP, np.float32(1e8 + GROUP), "1.10101E+17"):
        frame = pd.DataFrame({"y": PAY, "w": W, "x": X, "home": ids})
        with pytest.raises(ValueError, match="clusters may have merged"):
            split_table(frame, ROLES | {"clusters": "home"}, None, (), False)


def test_a_treatment_may_have_arms_or_doses_and_an_instrument():
    arm = np.array(["cash", "none", "food"])[GROUP % 3]
    frame = pd.DataFrame({"y": PAY, "w": arm, "z": W, "x": X, "cash": arm == "cash", "not_z": 1 - W})
    sample = split_table(frame, ROLES | {"instrument": "z"}, None, (), False, binary=False)[0]
    assert list(sample.covariates) == ["x"]
    np.testing.assert_array_equal(np.array(sample.arms)[sample.treatment.astype(int)], arm)
    dosed = split_table(frame.assign(w=GROUP), ROLES, ["x"], (), False, binary=False)[0]
    np.testing.assert_array_equal(dosed.treatment, GROUP)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["33:30:00", "9:00:05.5", "-0:10:00", None], [120_600, 32_405.5, -600, np.nan]),
        (["100:00", "9:05", "09:06", "0:00"], [360_000, 32_700, 32_760, 0]),
        (["12:15 AM", "12:15 pm", "1:00 PM", "9:00 a.m."], [900, 44_100, 46_800, 32_400]),
        (
            ["1 days 09:30:00", "0 days 10:00:00", "2 days, 0:00:00", "3:00:00"],
            [120_600, 36_000, 172_800, 10_800],
        ),
    ],
)
def test_durations_in_text_become_seconds(cells, seconds):
    found = usable_columns(pd.DataFrame({"wait": cells}), {}, False)
    np.testing.assert_array_equal(found.covariates["wait"], seconds)
    assert "read as seconds" in found.notes[0]


@pytest.mark.parametrize(("odd", "message"), [("45:10", "hours or with minutes"), ("late", "also 'late'")])
def test_doubtful_durations_are_named(odd, message):
    with pytest.raises(ValueError, match=message):
        usable_columns(pd.DataFrame({"wait": ["1:02:03", "2:00:00", odd]}), {}, False)

"""One outcome's fit: the estimator that suits the design, its average effects, and the plain ones."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from replication.arrays import Floats, Mask
from replication.errors import NotIdentifiedError
from replication.forest.instrumental import InstrumentalForest
from replication.forest.multi_arm import MultiArmForest
from replication.inference.analysis import Analysis
from replication.inference.estimate import Estimate
from replication.inference.plain import least_squares, regressors
from replication.inference.record import ScoreRecord
from replication.inference.tables import estimate_frame
from replication.inputs.covariates import read_covariates
from replication.inputs.design import with_design
from replication.inputs.rows import read_rows
from replication.panels.estimator import DifferenceInDifferences
from replication.reporting.request import Request
from replication.reporting.study import Study
from replication.stack.estimator import CausalStack

_MOST_REFITTED_ROWS = 20_000
"""A refit only ranks other rows, so a test stays valid when it learns from a sample."""
_NAMED_SHARE, _MOST_NAMED = 0.1, 5


class Scored(Analysis):
    """Every method of inference, on a given record."""

    def __init__(self, record: ScoreRecord) -> None:
        self.record = record

    def score_record(self) -> ScoreRecord:
        return self.record

    def only(self, arms: list[Any]) -> Scored:
        record, whole = self.record, self.record.predictor("no arm can be chosen")
        if None in record.contrasts:
            return self
        places = [[*record.contrasts].index(arm) for arm in arms]
        predictions = whole._replace(
            held_out=lambda: whole.held_out()[arms], refitted=lambda rows: whole.refitted(rows)[:, places]
        )
        return Scored(
            record._replace(contrasts={arm: record.contrasts[arm] for arm in arms}, predictions=predictions)
        )


class Fit(NamedTuple):
    study: Study
    model: Any
    scored: Any
    """What the report's methods are called on: a `Scored`, or a panel's model."""
    target: str
    estimates: pd.DataFrame
    """An `estimate_frame` of the identified contrasts."""
    refusal: NotIdentifiedError | None = None
    """Why the target is not all rows, if the user did not choose it."""

    @property
    def arms(self) -> list[Any]:
        """The keys of the record's contrasts that are identified."""
        pairs = zip(self.scored.record.contrasts, self.study.treatment.contrasts, strict=True)
        return [arm for arm, contrast in pairs if contrast in self.estimates.index]


def fit_study(study: Study, request: Request) -> Fit:
    X = study.covariates if len(study.covariates.columns) else pd.DataFrame({"": 0}, study.table.index)
    treatment = study.treatment
    settings: dict[str, Any] = {"n_jobs": request.cores, "random_state": request.seed}
    design = {"sample_weight": study.column("weights"), "clusters": study.column("clusters")}
    if study.panel is not None:
        design |= {"unit": study.column("unit"), "time": study.column("time")}
        panel = DifferenceInDifferences(**settings).fit(X, study.y, treatment.values, **design)
        return Fit(
            study, panel, panel, "treated", estimate_frame({treatment.contrasts[0]: panel.average_effect()})
        )
    settings |= {"verbose": False} | ({} if request.trees is None else {"n_estimators": request.trees})
    design |= {
        "strata": study.columns("strata"),
        "controls": study.columns("controls"),
        "w": treatment.values,
    }
    chance = None if study.chances is None else study.chances[:, 1]
    model: Any
    if study.instruments is not None:
        model = InstrumentalForest(**settings)
        design |= {"z": study.instruments, "z_hat": chance}
    elif len(treatment.arms) > 2:
        model = MultiArmForest(baseline=treatment.labels[0], **settings)
        design["w"] = pd.Categorical.from_codes(treatment.values.astype(int), treatment.labels)
        design["w_hat"] = (
            None if study.chances is None else pd.DataFrame(study.chances, X.index, treatment.labels)
        )
    else:
        model, design["w_hat"] = CausalStack(**settings), chance
    try:
        model.fit(X, study.y, **design)
    except NotIdentifiedError as error:
        raise _with_culprits(error, study) from None
    scored = Scored(_for_the_report(model.score_record(), study))
    return Fit(study, model, scored, *_average(scored, study, request.target))


def _for_the_report(record: ScoreRecord, study: Study) -> ScoreRecord:
    """With the arms' own labels, and refits of bounded size."""
    if len(study.treatment.arms) == 2 and not record.instrumented:
        named = record.first.assignment._replace(names=study.treatment.labels)
        record = record._replace(contrasts={None: [record.first._replace(assignment=named)]})
    whole, units = record.predictor("there is no report"), record.rows.units
    turn = np.random.default_rng(record.seed).permutation(units.max() + 1)[units]

    def refitted(learning: Mask) -> Floats:
        if learning.sum() > _MOST_REFITTED_ROWS and not record.rows.clustered:
            learning = learning & (turn <= np.sort(turn[learning])[_MOST_REFITTED_ROWS])
        return whole.refitted(learning)

    return record._replace(predictions=whole._replace(refitted=refitted))


def _average(scored: Scored, study: Study, asked: str | None) -> tuple[str, pd.DataFrame, Any]:
    """Unless the user chose, of all rows if they overlap, and otherwise of the first target that does."""
    record, contrasts, refusal = scored.record, study.treatment.contrasts, None
    if asked and asked not in record.targets:
        kind = "an instrument" if record.instrumented else "a dose"
        raise ValueError(f"with {kind}, --target must be {' or '.join(record.targets)}")
    targets = [asked] if asked else record.targets[record.targets.index(record.target) :]
    for target in targets:
        try:
            found = scored.average_effect(target)
        except NotIdentifiedError as error:
            refusal = refusal or error
            continue
        if isinstance(found, Estimate):
            return target, estimate_frame({contrasts[0]: found}), refusal
        return target, found.rename(index=dict(zip(record.contrasts, contrasts, strict=True))), refusal
    assert refusal is not None
    raise refusal


def _with_culprits(error: NotIdentifiedError, study: Study) -> NotIdentifiedError:
    """Covariates may fix the treatment together, though the estimator can blame none alone."""
    X = study.covariates
    if (
        not error.finding.startswith("no overlap")
        or X.empty
        or error.remedy
        or any(repr(name) in error.finding for name in X)
    ):
        return error
    assigned = study.treatment.columns if study.instruments is None else study.instruments
    numbers = np.column_stack([pd.Series(column).rank() for column in read_covariates(X).encoded])
    tree = DecisionTreeRegressor(max_leaf_nodes=32, random_state=0).fit(numbers, assigned)
    shares = pd.Series(tree.feature_importances_, X.columns).sort_values(ascending=False)
    culprits = shares.index[shares >= _NAMED_SHARE * shares.max()][:_MOST_NAMED]
    return NotIdentifiedError(
        f"{error.finding}. Those that predict it best are {', '.join(map(repr, culprits))}",
        "If the treatment changed one of them, or was copied into it, leave it out with --exclude",
    )


def plain_estimates(study: Study) -> dict[str, pd.DataFrame]:
    """An `estimate_frame` of the contrasts for each method that the data allow."""
    y, treatment, rows = study.y, study.treatment, study.rows
    covariates, raw = regressors(study.covariates), "Raw difference" if treatment.arms else "Raw slope"
    methods: dict[str, tuple[Any, ...]]
    if study.panel is None:
        designed = with_design(rows, study.columns("strata"), study.columns("controls"), y, treatment.values)
        methods = {raw: (rows,)}
        if covariates.size or designed.strata or designed.controls is not None:
            methods["OLS"] = designed, covariates
        if study.instruments is not None:
            methods["2SLS"] = designed, covariates, study.instruments.to_numpy()
    else:
        rows = rows if rows.clustered else read_rows(len(y), rows.weight, study.column("unit"), None)
        both = with_design(rows, study.columns("unit").join(study.columns("time")), None, y, treatment.values)
        methods = {raw: (rows,), "Two-way fixed effects": (both,)}
        if covariates.size:
            methods["The same, with covariates"] = both, covariates
    found = {}
    for name, arguments in methods.items():
        with suppress(NotIdentifiedError):
            estimates = least_squares(y, treatment.columns, *arguments)
            found[name] = estimate_frame(dict(zip(treatment.contrasts, estimates, strict=True)))
    return found

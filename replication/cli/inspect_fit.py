"""`replication inspect`: one fit or fold of the job-training study, in the terminal."""

import re
from pathlib import Path

import numpy as np
from tabulate import tabulate

from replication.arrays import sign_changes
from replication.auditing.variants import VARIANTS
from replication.files import Columns, read_json, take_rows
from replication.frames import read_frame
from replication.studies.job_training.folds import read_fit
from replication.studies.job_training.layout import FOLDS, Fit, planned_fits
from replication.studies.job_training.published_atet import atet

_FIT_NAME = re.compile(r"(\w+)/(?:spec)?(\d+)(?:/([a-z_]+))?(?:/(?:seed)?(\d+))?(?:/fold(\d)(?:\.csv)?)?/?$")


def inspect_fit(results: Path, name: str | None, fold: int | None, against: str | None, listed: int) -> str:
    if not (results / "settings.json").is_file():
        raise ValueError(f"{results} holds no finished run. Run `snakemake --cores all` first.")
    if listed < 0:
        raise ValueError(f"--rows must be 0 or more; got {listed}.")
    settings = read_json(results / "settings.json")
    if name is None:
        return "\n".join(map(str, planned_fits(settings)))
    reference_seed = settings["seeds"][0]
    fit, named_fold = _find(results, name, reference_seed)
    fold = fold or named_fold
    other = (
        _find(results, _spelled_out(against, fit), reference_seed)[0]
        if against
        else _partner(fit, reference_seed)
    )
    if other.sample != fit.sample:
        raise ValueError(f"--against {other} has other rows than {fit}; name a fit of the same sample.")

    scores = _read(results, fit, fold)
    blocks = [
        _sizes(results, fit, fold, scores),
        _riesz_terms(results, fit, fold),
        _score_parts(scores, fold),
    ]
    if other.folder(results).is_dir():
        blocks.append(_sign_changes(scores, _read(results, other, fold), other, listed))
    return "\n\n".join(blocks)


def _find(results: Path, name: str, reference_seed: int) -> tuple[Fit, int | None]:
    if match := _FIT_NAME.search(Path(name).as_posix().lower()):
        sample, spec, variant, seed, fold = match.groups()
        fit = Fit(sample, int(spec), variant or "full", int(seed or reference_seed))
        if fit.folder(results).is_dir() and (fold is None or int(fold) in FOLDS):
            return fit, int(fold) if fold else None
    raise ValueError(f"{results} has no fit {name!r}. `replication inspect` lists them.")


def _spelled_out(name: str, fit: Fit) -> str:
    """A bare variant or seed stands for that of the fit's own sample and specification."""
    if name in VARIANTS:
        return f"{fit.sample}/{fit.spec}/{name}"
    return f"{fit.sample}/{fit.spec}/{fit.variant}/{name}" if re.fullmatch(r"seed\d+", name) else name


def _partner(fit: Fit, reference_seed: int) -> Fit:
    """The fit that the paper sets beside this one."""
    baseline = fit.baseline(reference_seed)
    reduction = "reduced_default" if fit.variant == "full" else "canonical_reduced"
    return baseline if baseline != fit else fit._replace(variant=reduction)


def _read(results: Path, fit: Fit, fold: int | None) -> Columns:
    scores = read_fit(fit.fold_files(results))
    return take_rows(scores, scores["fold"] == fold) if fold else scores


def _sizes(results: Path, fit: Fit, fold: int | None, scores: Columns) -> str:
    record = read_json(fit.folder(results) / "fit.json")
    rows, treated = len(scores["row"]), int(scores["treatment"].sum())
    return (
        f"{fit}{f', fold {fold}' if fold else ''}\n"
        f"{rows:,} held-out rows: {treated:,} treated, {rows - treated:,} controls\n"
        f"{record['trees']:,} trees a fold, {record['columns']} columns, mtry {record['mtry']}\n"
        f"alpha ranges from {scores['alpha'].min():.4f} to {scores['alpha'].max():.4f}"
    )


def _riesz_terms(results: Path, fit: Fit, fold: int | None) -> str:
    rho = read_frame(fit.design_folder(results) / "riesz.csv", index_col="term")
    shown = rho[[f"fold{fold}"]] if fold else rho
    nonzero = shown[(shown != 0).any(axis=1)]
    return f"Nonzero Riesz terms: {len(nonzero)} of {len(rho)}\n" + tabulate(nonzero, "keys", floatfmt=".4f")


def _score_parts(scores: Columns, fold: int | None) -> str:
    treatment, effect = scores["treatment"], atet(scores)
    correction = scores["alpha"] * (scores["outcome"] - scores["m_observed"])
    parts = [
        ["  mean outcome of the treated", np.sum(treatment * scores["outcome"]) / treatment.sum()],
        ["- their predicted outcome untreated, m0", np.sum(treatment * scores["m0"]) / treatment.sum()],
        ["- correction, alpha * (outcome - m_observed)", correction.sum() / treatment.sum()],
        ["= ATET" + (" of this fold alone" if fold else ""), effect.estimate],
        ["  standard error", effect.se],
    ]
    return "The score's parts, per treated row\n" + tabulate(
        parts, floatfmt=",.1f", tablefmt="plain", preserve_whitespace=True
    )


def _sign_changes(scores: Columns, other_scores: Columns, other: Fit, listed: int) -> str:
    changed = sign_changes(scores["contrast"], other_scores["contrast"])
    heading = (
        f"Sign changes against {other}: {changed.sum():,} of {len(changed):,} rows ({changed.mean():.2%})"
    )
    shown = np.flatnonzero(changed)[:listed]
    if len(shown) == 0:
        return heading
    table = {name: scores[name][shown].astype(int) for name in ("row", "fold", "treatment")}
    table |= {"contrast": scores["contrast"][shown], "other contrast": other_scores["contrast"][shown]}
    more = (
        f"\nand {changed.sum() - len(shown):,} more; raise --rows to list them"
        if changed.sum() > listed
        else ""
    )
    return f"{heading}\n{tabulate(table, 'keys', floatfmt=',.1f')}{more}"

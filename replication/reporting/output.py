"""An analysis's files."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages

from replication.arrays import Floats
from replication.errors import NotIdentifiedError
from replication.files import write_bytes, write_text
from replication.frames import write_frame
from replication.rendering.figures import as_png, panels
from replication.rendering.page import Picture, Section, write_page
from replication.rendering.summary import Summary
from replication.rendering.tables import Table
from replication.reporting.findings import Drawing, Findings
from replication.reporting.fits import Fit

FILES = ("summary.txt", "effects.csv", "tables.tex", "figures.pdf", "report.html")


@rc_context()  # our style must not reach the figures that the user draws afterwards
def write_findings(found: Findings, fits: list[Fit], notes: list[str], folder: Path) -> None:
    """Nothing is written until all is computed."""
    effects = pd.concat([_row_effects(fit, len(fits) > 1) for fit in fits], axis=1).sort_index()
    document, sections = BytesIO(), [Section("Findings", [*found.printed])]
    with PdfPages(document, metadata={"CreationDate": None}) as pages:
        for title, blocks in found.sections.items():
            drawn = [_picture(block, pages) if isinstance(block, Drawing) else block for block in blocks]
            sections.append(Section(title, drawn))
    sections.append(Section("Data", [*notes]))
    summary, rows, tables, figures, report = (folder / name for name in FILES)
    write_text(summary, Summary([*found.printed, *notes]) + "\n")
    write_frame(rows, effects.reset_index(names="row"))
    Summary([block for section in sections for block in section.blocks if isinstance(block, Table)]).to_latex(
        tables
    )
    if document.getvalue():
        write_bytes(figures, document.getvalue())
    else:
        figures.unlink(missing_ok=True)  # an earlier run's
    outcomes = ", ".join(fit.study.outcome for fit in fits)
    write_page(report, f"The effect of {fits[0].study.treatment.name} on {outcomes}", sections)


def _row_effects(fit: Fit, named: bool) -> pd.DataFrame:
    """No name of the user's starts a cell, where a spreadsheet might run it as a formula."""
    study, columns = fit.study, dict[str, Floats]()
    if study.panel is None:
        effects, errors = (pd.DataFrame(part).to_numpy().T for part in fit.model.predict(return_std=True))
    else:
        cells, (effects, errors) = fit.model.cohort_effects(), np.full((2, 1, len(study.y)), np.nan)
        for cohort, period, effect, error in zip(
            *cells.index.codes, cells["estimate"], cells["se"], strict=True
        ):
            rows = study.panel.row[(study.panel.cohort == cohort) & (period >= cohort), period]
            effects[0, rows[rows >= 0]], errors[0, rows[rows >= 0]] = effect, error
    arms = [f"_{arm}" for arm in study.treatment.arms[1:]] if len(effects) > 1 else [""]
    for arm, effect, error in zip(arms, effects, errors, strict=True):
        suffix = f"_{study.outcome}" * named + arm
        columns |= {f"effect{suffix}": effect, f"se{suffix}": error}
    return pd.DataFrame(columns, study.table.index)


def _picture(drawing: Drawing, pages: PdfPages) -> Picture | str:
    figure, (axes,) = panels()
    figure.set_size_inches(6, 1.1 + 0.2 * drawing.lines)
    try:
        drawing.draw(ax=axes)
    except NotIdentifiedError as error:
        return f"A figure is left out: {error.finding}."
    pages.savefig(figure, dpi=200)
    return Picture(as_png(figure), drawing.caption)

"""An analysis's files."""

from io import BytesIO
from pathlib import Path

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages

from replication.errors import NotIdentifiedError
from replication.files import write_bytes, write_text
from replication.frames import write_frame
from replication.rendering.figures import as_png, panels
from replication.rendering.page import Picture, Section, write_page
from replication.rendering.summary import Summary
from replication.rendering.tables import Table
from replication.reporting.findings import Drawing, EffectFindings

FILES = ("summary.txt", "effects.csv", "tables.tex", "figures.pdf", "report.html")


@rc_context()  # our style must not reach the figures that the user draws afterwards
def write_findings(found: EffectFindings, notes: list[str], folder: Path) -> None:
    """Nothing is written until all is computed."""
    document, effects, sections = BytesIO(), found.row_effects(), [Section("Findings", [*found.sentences])]
    with PdfPages(document, metadata={"CreationDate": None}) as pages:
        for title, blocks in found.sections.items():
            drawn = [_picture(block, pages) if isinstance(block, Drawing) else block for block in blocks]
            sections.append(Section(title, drawn))
    sections.append(Section("Data", [*notes]))
    summary, rows, tables, figures, report = (folder / name for name in FILES)
    write_text(summary, Summary([*found.sentences, *notes]) + "\n")
    write_frame(rows, effects)
    Summary([block for section in sections for block in section.blocks if isinstance(block, Table)]).to_latex(
        tables
    )
    write_bytes(figures, document.getvalue())
    write_page(report, f"The effect of {found.names['treatment']} on {found.names['outcome']}", sections)


def _picture(drawing: Drawing, pages: PdfPages) -> Picture | str:
    figure, (axes,) = panels()
    figure.set_size_inches(6, 1.1 + 0.2 * drawing.lines)
    try:
        drawing.draw(ax=axes)
    except NotIdentifiedError as error:
        return f"A figure is left out: {error}."
    pages.savefig(figure, dpi=200)
    return Picture(as_png(figure), drawing.caption)

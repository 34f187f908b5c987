import shutil
import subprocess

import pandas as pd
import pytest

from replication.frames import read_frame
from replication.project import DATA
from replication.rendering.page import Section, write_page
from replication.rendering.tables import Table, as_latex, as_markdown
from replication.studies.exhibits import TableExhibit
from replication.studies.job_training.formatting import formatted_tables
from replication.studies.job_training.layout import PAPER_SETTINGS
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.robustness import report as robustness
from replication.studies.theory import report as theory

TABLE = Table("50% & more", {"": pd.DataFrame({"<b>name</b>": [r"a|b_\input{x}"], "value": ["1.50"]})})


def test_cells_stay_text_in_every_format(tmp_path):
    assert r"a\textbar{}b\_\textbackslash{}input\{x\} & 1.50 \\" in as_latex(TABLE)
    assert r"\caption{50\% \& more}" in as_latex(TABLE)
    assert r"| a\|b\_\\input{x}" in as_markdown(TABLE)
    write_page(tmp_path / "page.html", "Title", [Section("Section", ["<script>", TABLE])])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;name&lt;/b&gt;" in page
    assert "<script>" not in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_fits_an_article_and_can_be_cited(tmp_path):
    values = {name: read_frame(DATA / "published" / f"{name}.csv") for name in ("table3", "table4", "claims")}
    values["claims"]["ours"] = values["claims"]["paper"]
    tables = formatted_tables(values, PAPER_SETTINGS)
    for name, study in {"monte_carlo": monte_carlo, "theory": theory, "robustness": robustness}.items():
        exhibits = study.exhibits(DATA / name).items()
        tables |= {path.stem: found.formatted for path, found in exhibits if isinstance(found, TableExhibit)}
    tables["hostile"] = TABLE._replace(
        panels={"$": pd.DataFrame({"[a]": ["[b] {c}", "*d"], "#": ["-1", "~^"]})}
    )
    body = "".join(as_latex(table, f"tab:{name}") + r"\clearpage" for name, table in tables.items())
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}",
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True
    )
    log, labels = ((tmp_path / f"paper.{suffix}").read_text(errors="replace") for suffix in ("log", "aux"))
    assert "Overfull" not in log
    assert "Float too large" not in log
    assert "Table 3" not in labels
    assert r"\newlabel{tab:table4}{{2}" in labels

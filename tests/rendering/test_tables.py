import pandas as pd

from replication.rendering.page import Section, write_page
from replication.rendering.tables import Table, as_latex, as_markdown

TABLE = Table("50% & more", {"": pd.DataFrame({"<b>name</b>": [r"a|b_\input{x}"], "value": ["1.50"]})})


def test_cells_stay_text_in_every_format(tmp_path):
    assert r"a\textbar{}b\_\textbackslash{}input\{x\} & 1.50 \\" in as_latex(TABLE)
    assert r"\caption{50\% \& more}" in as_latex(TABLE)
    assert r"| a\|b\_\\input{x}" in as_markdown(TABLE)
    write_page(tmp_path / "page.html", "Title", [Section("Section", ["<script>", TABLE])])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;name&lt;/b&gt;" in page
    assert "<script>" not in page

"""Recomputes the table in docs/families/admission.md from the committed returns."""

import pandas as pd
from doc_pages import REPO, parse_tables

from adaptbench.benchmark.authoring import evaluate_admission


def test_table_follows_from_the_committed_returns():
    returns = pd.read_csv(REPO / "results" / "admission.csv")
    assert list(returns) == ["family", "method", "100", "101", "102"]
    expected = {
        f"`{family}`": evaluate_admission(
            {method: values for _, method, *values in rows.itertuples(index=False)}
        ).format_cells()
        for family, rows in returns.groupby("family")
    }
    tables = parse_tables(REPO / "docs" / "families" / "admission.md")
    (rows,) = (rows for header, *rows in tables if header[-1] == "verdict")
    assert {family: cells for family, *cells in rows} == expected

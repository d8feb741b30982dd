"""Recomputes the table and the claims of docs/methods/validation.md from the committed returns."""

import pandas as pd
import pytest
from doc_pages import REPO, parse_tables


@pytest.fixture(scope="module")
def recovered_headroom():
    """The share of the headroom that each return recovers, against anchors of the same seeds."""
    anchors = pd.read_csv(REPO / "results/admission.csv").melt(["family", "method"], None, "seed")
    anchors = anchors.astype({"seed": int}).pivot(index=["family", "seed"], columns="method")
    jobs = pd.read_csv(REPO / "results/validation.csv").join(anchors["value"], ["family", "seed"])
    means = jobs.groupby(["method", "family"]).mean()
    gains = means[["return", "own", "same_env", "other_env"]].sub(means["ppo-all"], axis=0)
    return gains.div(means["ppo-env"] - means["ppo-all"], axis=0)


def test_table_follows_from_the_committed_returns(recovered_headroom):
    (header, *rows), *_ = parse_tables(REPO / "docs/methods/validation.md")
    actual = {
        (method.strip("`†"), family.strip("`")): cell.rstrip("¹")
        for method, *cells in rows
        for family, cell in zip(header[1:], cells, strict=True)
        if cell
    }
    assert actual == recovered_headroom["return"].map("{:.2f}".format).to_dict()


def test_each_method_gains_on_three_families_but_not_with_another_history(recovered_headroom):
    gains = recovered_headroom.query("`return` > 0 and own > 0")
    assert set(gains.index.get_level_values("method")) == set(recovered_headroom.index.levels[0])
    assert gains.groupby("method").size().min() >= 3
    assert (gains["other_env"] < 0).all()

"""The figures of a report: their layout, their files and the values in them."""

import shutil
import subprocess
from itertools import product

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from synthetic_runs import SKILLS, SPECIAL_NAME, load_returns, write_run

import adaptbench.benchmark as ab
from adaptbench.benchmark.reporting.rendering.figures import report_figures

FIGURES = {
    *("aggregates", "families", "headroom-recovered", "time", "improvement", "profiles"),
    *("environments", "angles", "episodes", "curves", "method-good"),
}
require_poppler = pytest.mark.skipif(not shutil.which("pdffonts"), reason="poppler is absent")


def run_command(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def capture_figures(source, output_directory, **options):
    """Return a report, and its matplotlib figures by name."""
    figures, save_figure = [], report_figures.save_figure

    def record_figure(figure, formats):
        figures.append(figure)
        return save_figure(figure, formats)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_figures, "save_figure", record_figure)
        result = ab.report(source, output_directory, **options)
    names = [figure.name for figure in result.contents.figures]
    return result, dict(zip(names, figures, strict=True))


def assert_no_clipping_or_overlap(name, figure):
    """Text lies inside the figure, apart from other text and panels. Data lies inside its panel."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = list(figure.texts)
    for ax in figure.axes:
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            texts += [t.label1 for t in axis.get_major_ticks() if low <= t.get_loc() <= high]
        if ax.get_label() != "<colorbar>" and np.isfinite(ax.dataLim.intervaly).all():
            low, high = sorted(ax.get_ylim())
            assert low <= ax.dataLim.ymin and ax.dataLim.ymax <= high, name
    texts = [text for text in texts if text.get_text() and text.get_visible()]
    boxes = [ax.bbox for ax in figure.axes]
    for text in texts:
        box = Text.get_window_extent(text, renderer).padded(-1)
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), (name, text)
        assert text.get_fontsize() > 6.5, (name, text)
        if text.get_rotation() != 45:  # the boxes of diagonal labels overlap, but not their text
            others = boxes[len(figure.axes) :] if text.axes and text in text.axes.texts else boxes
            assert box.count_overlaps(others) == 0, (name, text)
            boxes.append(box)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """A report on 16 methods, its run directory, and its matplotlib figures."""
    directory = tmp_path_factory.mktemp("rendered")
    extra = {SPECIAL_NAME: 0.45, "good-twin": 0.5, "oracle": 1.1}
    extra |= {f"_m{index}": index / 9 for index in range(7)}
    run = write_run(directory / "run", SKILLS | extra, ["swim", "legs"], range(3))
    options = {"order": ["good"], "titles": {"legs": "$x$ legs"}}
    result, figures = capture_figures(run, directory / "report", **options)
    return result, run, figures


def test_each_figure_has_a_papers_width_and_a_clean_layout(rendered):
    result, _, figures = rendered
    assert set(figures) == FIGURES  # good-twin stored the same data as good
    for figure in result.contents.figures:
        with Image.open(result.out / "figures" / f"{figure.name}.png") as image:
            assert image.size == (round(200 * figure.width), round(200 * figure.height))
        assert figure.width in (3.25, 6.75)
        assert_no_clipping_or_overlap(figure.name, figures[figure.name])


@require_poppler
def test_a_pdf_has_embedded_fonts_literal_names_and_no_provenance(rendered):
    for name in FIGURES:
        path = rendered[0].out / "figures" / f"{name}.pdf"
        fonts = run_command("pdffonts", path).splitlines()[2:]
        assert fonts and all("TrueType" in font and " yes yes yes " in font for font in fonts)
        text = run_command("pdftotext", path, "-")
        assert "demo" not in text and "seeds" not in text
        assert name == "method-good" or (SPECIAL_NAME in text and "_m0" in text), name
        assert name != "curves" or "$x$ legs" in text


@pytest.mark.parametrize("width", [2.5, None])
def test_long_names_and_large_numbers_have_a_clean_layout(tmp_path, width):
    lines = [
        f"{'WIDE NAME ' * 9}{method},{'long-family-' * 9}{family},{seed},{env},{episode},{seed}e9"
        for method, family, episode in product(range(3), range(2), (1, 2))
        for seed, env in product(range(3 if method else 2), ("wide-name-a", "wide-name-b", *"abcd"))
    ]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,env,episode,return", *lines]))
    _, figures = capture_figures(tmp_path / "s.csv", tmp_path / "out", width=width, formats="png")
    assert set(figures) == {"families", "improvement", "environments", "episodes"}
    for name, figure in figures.items():
        assert_no_clipping_or_overlap(name, figure)
        assert width is None or figure.get_figwidth() == width


def test_a_figure_that_is_too_tall_for_a_page_is_split(tmp_path):
    lines = [f"m{method},f{family},0,{method}" for method, family in product(range(20), range(6))]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines]))
    _, figures = capture_figures(tmp_path / "s.csv", tmp_path / "out", width=3.25, formats="png")
    parts = [figure for name, figure in figures.items() if name.startswith("families")]
    assert len(parts) == 2 and all(figure.get_figheight() < 8 for figure in parts)
    titles = [ax.get_title() for figure in parts for ax in figure.axes]
    assert titles == [f"f{family}" for family in range(6)]


def test_each_method_has_one_unique_color_and_marker(rendered):
    styles = {}
    for name in ("profiles", "angles", "episodes", "curves", "environments", "time"):
        figure = rendered[2][name]
        for line in (*figure.axes[0].lines, *figure.artists):
            if isinstance(line, matplotlib.lines.Line2D):
                styles.setdefault(line.get_label(), set()).add(
                    (line.get_color(), line.get_marker())
                )
    assert {SPECIAL_NAME, "_m0", "per-env†"} < set(styles) and len(styles) == 16
    assert len({color for ((color, _),) in styles.values()}) == 16


def test_plots_have_the_scores(rendered):
    run = rendered[1]
    comparison = ab.load_comparison(run, methods="good")
    angles, environments, episodes, curves, returns = (
        plot(Figure().add_subplot(), comparison, "swim")
        for plot in (
            *(ab.plot_angles, ab.plot_environments, ab.plot_episodes),
            *(ab.plot_learning_curves, ab.plot_returns),
        )
    )
    train, test = (
        load_returns(run, "good", "swim", 1, split).mean(axis=0) for split in ("train", "test")
    )
    expected = [np.arange(20) * 18, [*train, *test]]
    np.testing.assert_allclose(angles.lines[0].get_xydata().T, expected)
    shaded = np.concatenate([path.vertices[:, 0] for path in angles.collections[0].get_paths()])
    assert (shaded.min(), shaded.max()) == (261, 351)
    np.testing.assert_allclose(environments.lines[0].get_ydata(), test)
    by_episode = [load_returns(run, "good", "swim", episode).mean() for episode in (1, 2, 3)]
    np.testing.assert_allclose(episodes.lines[0].get_ydata(), by_episode)
    expected = [[125_000, 5 + 0.4 * (test.mean() - 5)], [1e6, test.mean()]]
    np.testing.assert_allclose(curves.lines[0].get_xydata()[[0, -1]], expected)
    assert returns.collections[1].get_segments()[0][0, 0] == pytest.approx(test.mean())


def test_images_are_reproducible_and_ignore_the_users_matplotlib_settings(tmp_path):
    (source := tmp_path / "s.csv").write_text("method,family,seed,return\na,f,0,1\na,f,1,2")
    formats = ["pdf", "svg"]
    (expected,) = ab.report(source, tmp_path / "default", formats=formats).contents.figures
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        (actual,) = ab.report(source, tmp_path / "custom", formats=formats).contents.figures
    assert actual == expected and b"<svg" in actual.images["svg"]


def test_a_single_score_can_be_drawn(tmp_path):
    run = write_run(tmp_path / "run", {"good": 0}, ["ship"], [0], protocol={"episodes": 1}, noise=0)
    _, figures = capture_figures(run, tmp_path / "report", formats="png")
    assert set(figures) > {"families", "environments", "angles", "curves", "efficiency", "time"}
    for name, figure in figures.items():
        assert_no_clipping_or_overlap(name, figure)


def test_every_comparison_figure_marks_missing_jobs(tmp_path):
    def get_status(method, family, seed):
        return "failed" if (method, seed) == ("poor", 0) else None

    skills = {"per-env": 1, "flat": 0.6, "poor": 0.3, "zero": 0.0}
    run = write_run(tmp_path / "run", skills, ["ship"], range(5), get_status=get_status)
    _, figures = capture_figures(run, tmp_path / "report", formats="png")
    assert set(figures) == FIGURES - {"method-good"}
    for name, figure in figures.items():
        assert "poor (1 job missing)" in map(Text.get_text, figure.findobj(Text)), name
        assert_no_clipping_or_overlap(name, figure)


def test_pooled_figures_omit_a_finished_method_that_lacks_a_family(tmp_path):
    def get_status(method, family, seed):
        return "pending" if (method, family) == ("poor", "swim") else None

    run = write_run(tmp_path / "run", SKILLS, ["ship", "swim"], range(2), get_status=get_status)
    partial_run = write_run(tmp_path / "partial", {"ablation": 0.5}, ["ship"], range(2))
    result, figures = capture_figures([run, partial_run], tmp_path / "report", formats="png")
    captions = {figure.name: figure.caption for figure in result.contents.figures}
    for name, is_shown in {"aggregates": False, "improvement": False, "families": True}.items():
        labels = [label.get_text() for label in figures[name].axes[0].get_yticklabels()]
        assert {"good", "poor (2 jobs missing)"} <= set(labels), name
        assert ("ablation" in labels) == is_shown, name
        assert captions[name].endswith("not shown: ablation.") != is_shown, name

"""`render_agent` overwrites only unedited files that it wrote."""

import pytest
from PIL import Image

from adaptbench.benchmark import AdaptbenchError, run
from adaptbench.benchmark.agents.render import render_agent


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    out = tmp_path_factory.mktemp("render") / "run"
    options = {"seeds": 1, "max_steps": 3, "workers": 1, "report": False}
    return run("smoke", methods=["zero"], families=["spaceship"], out=out, **options).out


@pytest.mark.parametrize("name", ["a.gif", "a.png"])
def test_only_an_unedited_render_is_replaced(run_directory, tmp_path, name):
    path = tmp_path / name
    first = render_agent(run_directory, "zero", "spaceship", env=0, out=path).read_bytes()
    second = render_agent(run_directory, "zero", "spaceship", env=10, out=path).read_bytes()
    assert first != second
    with Image.open(path) as image:
        image.verify()
    Image.new("RGB", (2, 2)).save(path)
    edited = second[:60] + bytes([second[60] ^ 1]) + second[61:]
    for content in (path.read_bytes(), edited, b"notes"):
        path.write_bytes(content)
        with pytest.raises(AdaptbenchError, match="another --out"):
            render_agent(run_directory, "zero", "spaceship", out=path)
        assert path.read_bytes() == content

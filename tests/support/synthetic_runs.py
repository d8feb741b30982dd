"""Writes run directories with synthetic scores, and reads the CSV files of reports."""

import csv
import zlib
from itertools import product

import numpy as np

from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.storage import records
from adaptbench.benchmark.storage.layout import get_directory_name
from adaptbench.benchmark.storage.scores_csv import SCORE_COLUMNS

FAMILIES = {"ship": (0, 1), "swim": (5, 400), "wind": (250, 750), "legs": (200, 600)}
"""The returns of skill 0 and skill 1."""
SKILLS = {"good": 0.9, "per-env": 1.0, "flat": 0.6, "poor": 0.3, "random": -0.05, "zero": 0.0}
PRIVILEGES = {"per-env": ["per_env"], "oracle": ["trial_context"]}
TRAIN, TEST = list(range(15)), list(range(15, 20))
SPECIAL_NAME = "a_b & <c> 50% $x$ =1+1"


def sample_returns(method, skill, family, seed, episodes, noise):
    """Return an array of shape (environments, episodes). Noise is correlated within a seed."""
    rng = np.random.default_rng([zlib.crc32(f"{method} {family}".encode()), seed])
    low, high = FAMILIES.get(family, (0, 1))
    modulation = 1 + 0.08 * np.cos(np.arange(20) * np.pi / 10 + len(method))[:, None]
    level = skill * modulation * (1 + 0.02 * np.arange(episodes) * (method != "per-env"))
    std = noise * (0.1 + abs(skill))
    level = level + std * (rng.normal() + 0.5 * rng.normal(size=(20, episodes)))
    return low + (high - low) * level


def create_diagnostics(method, family, returns, steps):
    rng = np.random.default_rng(zlib.crc32(family.encode()))
    low, final = FAMILIES.get(family, (0, 1))[0], returns[TEST].mean(axis=0)
    diagnostics = records.JobDiagnostics()
    if steps:
        diagnostics.curve = [
            records.CurvePoint(steps=steps * i // 8, returns=low + (final - low) * (1 - 0.6**i))
            for i in range(1, 8)
        ]
    if method.startswith("good"):
        envs = np.repeat(TRAIN, 8)
        angles = envs * np.pi / 10
        z = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        z += 0.05 * rng.normal(size=z.shape)
        x = rng.uniform(size=100)
        diagnostics.embeddings = {"z_d": records.Embedding(vectors=z.tolist(), envs=envs.tolist())}
        diagnostics.scatters = {
            "value": records.Scatter(
                x=x,
                y=x + 0.1 * rng.normal(size=100),
                xlabel="true",
                ylabel="predicted",
                diagonal=True,
            )
        }
        diagnostics.diagnostics = {"z_d_r2": 0.9, "experts": [1.0, 3.0], "broken": float("nan")}
    return diagnostics


def write_run(
    directory,
    skills=SKILLS,
    families=FAMILIES,
    seeds=range(5),
    *,
    name="demo",
    budget=1_000_000,
    preview=False,
    noise=0.05,
    protocol=None,
    get_status=lambda method, family, seed: None,
    options=None,
    titles=None,
    **entry,
):
    """`get_status` returns a job's status, or None if done. `entry` overrides family fields."""
    protocol, jobs, lines = Protocol(**protocol or {}), [], []
    directory.mkdir(parents=True)
    for (i, method), family, seed in product(enumerate(skills), families, seeds):
        status = get_status(method, family, seed) or "done"
        path = f"jobs/{i}/{get_directory_name(family)}/{seed}"
        error = "ValueError: boom\nmore" if status == "failed" else None
        jobs.append(
            records.JobEntry(
                method=method, family=family, seed=seed, path=path, status=status, error=error
            )
        )
        if status != "done":
            continue
        returns = sample_returns(method, skills[method], family, seed, protocol.episodes, noise)
        for env, episode in product(
            TEST if method == "per-env" else range(20), range(protocol.episodes)
        ):
            split = "test" if env in TEST else "train"
            lines.append([method, family, split, env, seed, episode + 1, returns[env, episode], 10])
        steps = 0 if method in ("random", "zero") else budget
        record = records.JobRecord(
            key="",
            inputs={"options": options or {}},
            options=options or {},
            commit=None,
            versions={},
            scores=[],
            findings=create_diagnostics(method, family, returns, steps),
            steps=steps,
            train_seconds=steps / 1e4 + seed,
            ms_per_action=0.02,
        )
        (directory / path).mkdir(parents=True)
        (directory / path / "record.json").write_text(record.model_dump_json())
    angles = np.arange(20) * 18.0
    fields = {
        "version": "0",
        "physics": "euler",
        "split": "default",
        "validation": False,
        "horizon": 100,
        "train": TRAIN,
        "test": TEST,
        "contexts": np.column_stack(
            [np.cos(np.radians(angles)), np.sin(np.radians(angles))]
        ).tolist(),
        "budget": budget,
        "per_env_budget": budget // 5,
    }
    manifest = records.Manifest(
        name=name,
        preview=preview,
        suite={},
        protocol=protocol,
        protocol_version=1,
        anchors=records.AnchorMethods(low=["random", "zero"], high=["per-env", "flat"]),
        methods={
            method: records.MethodEntry(
                name=method,
                title=(titles or {}).get(method, method),
                privileges=PRIVILEGES.get(method, []),
            )
            for method in skills
        },
        families={
            family: records.FamilyEntry(
                continuous=family != "legs",
                angles=None if family == "legs" else angles,
                **fields | entry,
            )
            for family in families
        },
        jobs=jobs,
        commit=None,
        versions={},
    )
    (directory / "manifest.json").write_text(manifest.model_dump_json())
    with (directory / "scores.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([SCORE_COLUMNS, *lines])
    return directory


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def select_rows(rows, **filters):
    return [row for row in rows if all(row[k] == str(v) for k, v in filters.items())]


def get_estimate(rows, **filters):
    """The estimate and interval of the one row that matches."""
    (row,) = select_rows(rows, **filters)
    return [float(row[key]) if row[key] else None for key in ("estimate", "ci_low", "ci_high")]


def load_returns(run, method, family, episode=None, split="test"):
    """(seeds, environments), read straight from scores.csv; averaged over episodes if None."""
    rows = select_rows(read_rows(run / "scores.csv"), method=method, family=family, split=split)
    sizes = [len({row[key] for row in rows}) for key in ("seed", "env", "episode")]
    returns = np.reshape([float(row["return"]) for row in rows], sizes)
    return returns.mean(axis=2) if episode is None else returns[:, :, episode - 1]

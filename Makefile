# Each target sets up .venv as far as it needs.
PYTHON ?= python$(shell cat .python-version)
SUITE ?= quick
ARGS ?=
REFERENCE ?= quick core standard hard interleaved interleaved-no-rewards

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt

.PHONY: bench report anchors reference pack test check docs speed install constraints checksums golden

bench: install
	$(BIN)/adaptbench run $(SUITE) $(ARGS)
	@echo "Full-budget reference reports:"
	@printf '  %s\n' $(patsubst %,results/reference/%/report/report.md,$(filter-out quick,$(REFERENCE)))

# The committed reports, and the tables of docs/results.md, from the committed scores.
report: install
	$(BIN)/python -c "from adaptbench.benchmark.reporting import rebuild_reference; \
		print(rebuild_reference())"
	$(BIN)/python scripts/update_results_page.py

# Adds the anchors of new families to those that ship in the package, which never change.
anchors: install
	$(BIN)/adaptbench anchors results/reference --out results/reference/anchors.csv --keep-existing

# Runs whichever reference jobs have no committed record.
reference: install
	for suite in $(REFERENCE); do \
		$(BIN)/adaptbench run $$suite --out results/reference/$$suite --no-report $(ARGS) \
			|| exit; \
	done
	$(MAKE) pack

# A run unpacks the records of its directory, and only packed records are committed.
pack: install
	$(BIN)/python scripts/pack_records.py $(dir $(wildcard results/reference/*/manifest.json))

# Declares the current source of the built-in methods and families as released.
checksums: install
	$(BIN)/python scripts/update_checksums.py

# Records the golden runs of methods and families whose version was raised.
golden: .venv/.dev
	$(BIN)/python scripts/update_golden_runs.py

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

check: .venv/.dev .venv/typing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.venv/typing $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# The manual and the API reference, as site/index.html.
docs: .venv/.dev .venv/typing
	$(BIN)/mkdocs build --strict

speed: .venv/.speed
	$(BIN)/python scripts/speed/compare.py $(ARGS)

install: .venv/.installed

# Pins the latest release of each dependency.
constraints: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --upgrade --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(PIP) uv

# A torch wheel that pip has at hand, such as a CPU build, goes before the index's CUDA build.
.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(PIP) --no-index --no-deps torch 2>/dev/null || true
	$(UV) --editable .
	touch $@

# learn2learn is the oracle for MAML's meta-gradient. Its own dependencies would replace torch and
# NumPy, and it builds only if told to compile its extensions again.
.venv/.dev: .venv/.installed
	$(UV) --editable ".[dev,cluster,tensorboard]"
	CFLAGS=-O0 $(PIP) --use-pep517 --no-deps --config-settings=--build-option=build_ext \
		learn2learn==0.2.0
	touch $@

.venv/.speed: .venv/.installed
	$(UV) --editable ".[speed]"
	touch $@

# Type checkers cannot follow the editable install's mapping of folders to packages.
.venv/typing: | $(BIN)/uv
	mkdir -p $@/adaptbench
	ln -s ../../../environments ../../../benchmark ../../../methods $@/adaptbench

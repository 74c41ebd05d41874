PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
READY_DEV := .venv/.installed-dev

.PHONY: report quick test light lint docs bench evidence sample

report: $(READY)
	$(BIN)/bothways verify

test: $(READY_DEV)
	$(BIN)/pytest -n auto --dist loadgroup

quick: $(READY_DEV)
	$(BIN)/pytest -n auto --dist loadgroup -m 'not slow' --ignore tests/benchmarks

# The README's recipe for library authors, in an environment that has nothing else.
light:
	rm -rf build
	$(PYTHON) -m venv build/light
	build/light/bin/pip install --quiet numpy scipy pytest
	build/light/bin/pip install --quiet --no-deps .
	build/light/bin/pytest --noconftest -c /dev/null --rootdir . -W ignore::pytest.PytestUnknownMarkWarning \
		tests/test_light_install.py

lint: $(READY_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy bothways
	$(BIN)/lint-imports

docs: $(READY_DEV)
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

# Times every benchmark, and rewrites the tables of docs/performance.md from the timings.
bench: $(READY_DEV)
	mkdir -p .benchmarks
	$(BIN)/pytest tests/benchmarks --benchmark-enable --benchmark-json .benchmarks/latest.json
	$(BIN)/python -m evidence.performance .benchmarks/latest.json docs/performance.md

# Each command takes one core, and leaves its tables in .evidence/. The longest comes first, so
# that `make -j2 evidence` ends soonest.
EVIDENCE := claims plants experiments verdicts decomposition decomposition.time_series tensors

evidence: $(EVIDENCE:%=evidence-%)

evidence-%: $(READY_DEV)
	mkdir -p .evidence
	$(BIN)/python -m evidence.$* > .evidence/$*.md

sample: report
	$(BIN)/python -c 'from bothways import reports; \
		reports.write(reports.read("bothways-report"), "docs/report", markdown_only=True)'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bothways needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(READY_DEV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $(READY) $@

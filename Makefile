PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
GENSIM := $(VENV)/src/gensim-4.4.0
DOWNLOAD := $(BIN)/pip download --quiet --no-deps --dest $(VENV)/src gensim==4.4.0
BENCHMARKS ?= sweep word2vec methods fasttext_speed count_methods text vectors classify \
	explorer refine neural autoencoders replicas update cluster

.PHONY: demo test lint bench bench-regression

demo: $(VENV)/.user
	$(BIN)/natmal demo $(if $(CORPUS),"$(CORPUS)")

# PyTorch's idle threads would otherwise spin, and slow the other process's tests.
test: $(VENV)/.dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: export NATMAL_DATA ?= $(DATA)
bench: $(VENV)/.dev
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done
	$(BIN)/python benchmarks/vectors.py --words 1000000 --dim 300 --repeats 1 \
		--json benchmarks/results/vectors-large.json

bench-regression: $(VENV)/.dev
	$(BIN)/python benchmarks/regression.py $(if $(BASELINE),--baseline "$(BASELINE)")

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.user: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# gensim, the peer of tests and benchmarks, has no wheel past Python 3.13. The C files of its source
# release are too old to compile, so those inside that wheel take their place.
$(VENV)/.gensim: | $(BIN)/pip
	$(DOWNLOAD) --no-binary gensim
	$(DOWNLOAD) --only-binary gensim --python-version 3.13
	tar -xzf $(GENSIM).tar.gz -C $(VENV)/src
	$(BIN)/python -m zipfile --extract $(GENSIM)-*.whl $(GENSIM)
	find $(GENSIM) -name '*.so' -delete
	$(BIN)/pip install --quiet $(abspath $(GENSIM))
	touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/.gensim
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.user

# Not the newest Python, for which TFDV has no build: see Platforms in docs/architecture.md.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: install demo test quick lint bench quality experiments constraints

install: .venv/installed

# uv, because pip takes minutes over these dependencies. Bytecode, or each start compiles TensorFlow.
.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check 'uv>=0.14,<1'
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[dev,media,s3,tune]'
	touch $@

# The peer of the tests and benchmarks. Recurra itself never imports it.
.venv/torch: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check torch==2.16.0
	touch $@

demo: install
	@$(BIN)/recurra demo

test: .venv/torch
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

quick: .venv/torch
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m quick

# mypy and import-linter need the four folders where they are installed: under recurra/.
lint: install
	rm -rf build/view && mkdir -p build/view/recurra
	ln -s $(addprefix $(CURDIR)/,$(wildcard pipeline/_root/*.*) pipeline/_root/media pipeline models data serving) build/view/recurra/
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p recurra
	PYTHONPATH=build/view $(BIN)/lint-imports --no-cache

# A peer whose dependencies do not go with ours.
build/neuralforecast: | install
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python neuralforecast==3.4.1

bench: .venv/torch $(if $(DATA),build/neuralforecast)
	$(BIN)/python benchmarks/speed/peers.py
	$(BIN)/python benchmarks/speed/scaling.py
	$(BIN)/python benchmarks/speed/ntm.py
	$(BIN)/python benchmarks/speed/language.py
	$(BIN)/python benchmarks/speed/generation.py
	$(BIN)/python benchmarks/speed/transcribe.py
	$(BIN)/python benchmarks/speed/precision.py
	$(BIN)/python benchmarks/speed/workers.py
	$(BIN)/python benchmarks/speed/predict.py
	$(BIN)/python benchmarks/speed/service.py
	$(BIN)/python benchmarks/speed/rest.py
	$(BIN)/python benchmarks/speed/load.py
	$(BIN)/python benchmarks/speed/ingestion.py
	$(BIN)/python benchmarks/speed/media.py
	$(BIN)/python benchmarks/speed/forecast.py
	$(if $(DATA),$(BIN)/python benchmarks/speed/forecast.py --data $(DATA))

quality: install
	$(BIN)/python benchmarks/quality/run.py $(DATA)
	$(BIN)/python benchmarks/quality/run.py $(DATA) --recipes

experiments: export RECURRA_HOME ?= $(CURDIR)/build/experiments
experiments: install
	$(BIN)/python benchmarks/experiments/run.py
	$(BIN)/python benchmarks/experiments/report.py docs/images

.PHONY: docs
docs: install
	$(BIN)/python docs/write_reference.py

constraints: install
	$(BIN)/uv pip compile --quiet --upgrade setup.py --all-extras --universal --python-version $(VERSION) \
	  --no-header --no-annotate -o constraints.txt

PYTHON ?= python3
BIN := .venv/bin

# PyPI's torch for Linux brings about 3 GB of CUDA libraries. With no GPU, the CPU build is taken
# from this index if it answers. `make install TORCH_INDEX=` asks only PyPI.
ifeq ($(shell uname -s),Linux)
TORCH_INDEX ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),,https://download.pytorch.org/whl/cpu)
endif
# Installs, with the pip in the folder $(1), the CPU build of the torch that the file $(2) pins.
cpu_torch = [ -n '$(TORCH_INDEX)' ] && $(1)/pip install --no-deps --retries 0 --timeout 10 \
	--index-url '$(TORCH_INDEX)' "$$(grep '^torch==' $(2))+cpu"

.PHONY: install run check test test-lowest gpu lint replies up lock

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
ifneq ($(TORCH_INDEX),)
	@$(call cpu_torch,$(BIN),requirements.lock) \
		|| echo "torch's CPU build cannot be had. Taking PyPI's, with about 3 GB of CUDA libraries."
endif
	$(BIN)/pip install --constraint requirements.lock --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

run: install
	$(BIN)/ptarl serve

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The quick check: all but the slow tests and those that start a server.
check: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not server and not slow'

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The main job on the lowest versions that pyproject.toml allows, in an environment of its own.
LOWEST := .venv/lowest
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -k 'not deployed' tests/system/test_main_job.py::test_the_main_job \
		tests/system/test_cli.py::test_every_command_has_help \
		tests/system/test_cli.py::test_the_default_recipe_from_a_file_to_onnx \
		tests/ptarl_core/test_onnx_trees.py tests/ptarl_core/test_export.py

$(LOWEST)/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/lowest_versions.py > $(LOWEST)/floors.txt
	grep -v '^torch==' $(LOWEST)/floors.txt > $(LOWEST)/constraints.txt
	@$(call cpu_torch,$(LOWEST)/bin,$(LOWEST)/floors.txt) || { \
		echo "The lowest torch has no CPU build within reach, so it is not tested. Taking the locked one."; \
		grep '^torch==' requirements.lock >> $(LOWEST)/constraints.txt; }
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint $(LOWEST)/constraints.txt --editable . \
		$$(grep -E '^pytest(-timeout)?==' requirements.lock)
	touch $@

# On a machine with a GPU. DATA is the folder of tables that docs/benchmarks.md describes.
gpu: .venv/.installed-dev
	$(BIN)/python -c 'import ptarl_core.base as base; base.resolve_device("cuda")'
	$(BIN)/pytest -m gpu tests/ptarl_core/test_gpu.py tests/system/test_gpu_service.py
	$(BIN)/pytest -k 'not deployed' tests/system/test_main_job.py
	$(BIN)/python -m benchmarks.gpu '$(DATA)'

# Writes ptarl_client/replies.py from the OpenAPI document.
replies: .venv/.installed-dev
	$(BIN)/python -m tests.ptarl_client.make_replies

# The deployment of docs/deployment.md. Its secrets are made once, on this machine.
up: .env
	docker compose up --build --detach --wait

.env:
	umask 077; for name in POSTGRES_PASSWORD REDIS_PASSWORD PTARL_ADMIN_KEY; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

# Pins what pyproject.toml's ranges give today. torch brings its own pins, which differ by build.
# Run it on Linux; macOS gets the same version of XGBoost under its other name.
lock:
	$(PYTHON) -m venv --clear .venv/lock
	.venv/lock/bin/pip install --quiet torch==2.13.0 '.[dev,benchmarks]'
	.venv/lock/bin/pip list --format freeze --exclude ptarl --exclude pip \
		| grep -vE '^(nvidia|cuda|triton)' | sed 's/+.*//; /^xgboost-cpu==/{p;s/-cpu//;}' > requirements.lock
	rm -r .venv/lock

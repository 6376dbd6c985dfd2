PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PIP_INSTALL := $(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt

# The folders install under the one name `sparring`. The checkers read them through these links.
FOLDERS := configs core envs infra league players trainers
LINKS := build/typing

.PHONY: install peers demo study test test-slow test-cluster test-compat test-install pin lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) --editable '.[test]'
	touch $@

# Other implementations of the games. The benchmarks need them, and some tests compare with them.
peers: $(INSTALLED)
	$(PIP_INSTALL) --editable '.[peers]'

demo: $(INSTALLED)
	$(BIN)/sparring train forest --run-id demo --force
	$(BIN)/sparring tournament forest demo table mcts:1000 mcts:50 random --games 1000

study: $(INSTALLED)
	$(BIN)/python -m benchmarks.study

# A core for each process, and bytecode kept for the many that they start.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2

test: $(INSTALLED)
	$(PYTEST) --dist loadfile -m 'not slow'

test-slow: $(INSTALLED)
	$(PYTEST) --dist worksteal -m slow

# These start Ray clusters of several nodes, and so need a process of their own.
test-cluster: $(INSTALLED)
	$(BIN)/pytest tests/cluster/test_*.py

# These use the public interface alone, and so none of the other tests' fixtures.
test-compat: $(INSTALLED)
	$(PYTEST) --dist loadfile --confcutdir tests/compat tests/compat/test_*.py

# Adds new public names to tests/compat/surface.txt, which makes them promises.
pin: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m compat.surface

# These build a wheel, and compile everything that they use afresh.
test-install: $(INSTALLED)
	$(BIN)/pytest tests/install/test_*.py

node_modules: package.json package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@

lint: $(INSTALLED) node_modules
	node_modules/.bin/eslint --max-warnings 0 app/play/static league/report/templates
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(LINKS) && mkdir -p $(LINKS)/sparring
	ln -s $(foreach path,$(wildcard app/*.py) app/cli app/jobs app/play app/uci $(FOLDERS),../../../$(path)) $(LINKS)/sparring
	MYPYPATH=$(LINKS) $(BIN)/mypy --package sparring
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports --no-cache --no-logo

bench: peers
	for name in random_play perft single_env python_env startup solve mcts search clones openspiel_games alphabeta ppo learning stand_ins release bf16 gpu tables rate pool workers driver scaling cores staleness namespaces kills memory exploit matchmaking; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

# make install        set up .venv (the targets below do that for you); PYTHON= chooses the interpreter
# make demo           train a Neural ODE translator on a small synthetic corpus in work/demo, translate and score
# make test           the tests; with apt-get, it first installs the browsers and gettext that some need
# make test-gpu       the tests that need CUDA
# make gpu-check      those, and losses, translations and speed against the CPU's, in one table; DEVICE=cuda
# make test-install   install into clean environments: from a wheel, from git, and without torch
# make lint           ruff, mypy, and the order of the package's imports
# make docs           rewrite docs/reference.md from the commands' options
# make benchmark      speed and memory, against other toolkits; docs/performance.md lists its variables
# make real-text MODEL=run SOURCE=test.es REFERENCE=test.en
#                     how a model copes with names, numbers, tags, paragraphs, capitals and terms;
#                     docs/scoring.md lists its variables
# make real-text-cost MODEL=run PLAIN=run-with-no-augment DATA=data-bin SOURCE=dev.es
#                     what that costs in time
#
# make hw5            paper 1, Spanish to English    examples/hw5_es_en/
# make fra-eng        paper 2, French to English     examples/fra_eng/
# make multi30k       Transformers on Multi30k       examples/multi30k/
# make general        ordinary Spanish prose         examples/general/
# make low-resource   Spanish to Guarani             examples/low_resource/
# make domain DATA=general MEMORY=mine.tmx
#                     a model for your own field     examples/domain/
#
# An example downloads its corpus unless you give DATA=PATH. Its Makefile lists its variables and targets;
# `make fra-eng-tables` runs the target `tables`, and so on.

PYTHON ?= python3
BIN = .venv/bin
INSTALLED = .venv/installed

.PHONY: help install demo test test-programs test-gpu gpu-check test-install lint docs benchmark real-text real-text-cost hw5 fra-eng multi30k general low-resource domain

help:
	@sed -n '/^#/!q; s/^# \{0,1\}//p' Makefile

install: $(INSTALLED)

$(INSTALLED): setup.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	@touch $@

demo: export PATH := $(CURDIR)/$(BIN):$(PATH)
demo: $(INSTALLED)
	$(BIN)/python -m nodemt_cli.demo work/demo
	@rm -rf work/demo/data-bin work/demo/checkpoints work/demo/results
	cd work/demo && nodemt preprocess
	cd work/demo && nodemt train --arch node-t-concat --adjoint
	cd work/demo && nodemt generate --beam 5
	@printf '\nSentences that the model has not seen:\n\n'
	@cd work/demo/results && paste sources.txt hypotheses.txt references.txt | \
		awk -F '\t' 'NR <= 6 { printf "  Spanish    %s\n  nodemt     %s\n  reference  %s\n\n", $$1, $$2, $$3 }'
	cd work/demo && nodemt score --bleu --rouge

test-programs:
	@tests/install_programs.sh

# Some tests run make themselves, and must not inherit this one's flags. Many start Python, and need its bytecode cache.
test: $(INSTALLED) test-programs
	MAKEFLAGS= PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2 --dist worksteal

test-gpu: $(INSTALLED)
	$(BIN)/python -m pytest -m gpu -rs

test-install: $(INSTALLED)
	$(BIN)/python -m pytest -m install

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy nodemt_cli examples benchmarks docs
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/write_reference.py > docs/reference.md

given = $(if $($(1)),--$(2) '$($(1))')
benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks $(PARTS) $(call given,MULTI30K,multi30k) $(call given,HW5,hw5) \
		$(call given,ES_EN,es-en) $(call given,WORK,work) $(call given,THREADS,threads) $(call given,ROUNDS,rounds) \
		$(call given,DEVICE,device) $(call given,MODEL,model) $(call given,FLORES,flores) $(call given,RELEASE,release)

gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check $(call given,DEVICE,device) $(call given,OUTPUT,output)

# The limit is FIRST, since terminals set LINES.
real-text: $(INSTALLED)
	$(if $(and $(MODEL),$(SOURCE),$(REFERENCE)),,$(error Give MODEL=run SOURCE=test.es REFERENCE=test.en))
	@$(BIN)/python -m benchmarks.real_text $(call given,MODEL,model) $(call given,SOURCE,source) \
		$(call given,REFERENCE,reference) $(call given,TRAIN_SOURCE,train-source) $(call given,ROWS,rows) \
		$(call given,FIRST,lines) $(call given,DRAWS,draws) $(if $(AS_IS),--as-is) $(call given,BEAM,beam) \
		$(call given,TOKENIZE,tokenize) $(call given,WORK,work) $(call given,SEED,seed) \
		$(call given,THREADS,threads) $(call given,DEVICE,device)

real-text-cost: $(INSTALLED)
	@$(BIN)/python -m benchmarks.real_text.cost $(call given,MODEL,model) $(call given,PLAIN,plain) \
		$(call given,DATA,data) $(call given,SOURCE,source) $(call given,UPDATES,updates) $(call given,ROUNDS,rounds)

# The examples run from this folder, so that relative paths keep their meaning.
export TYPED_IN ?= $(PWD)
example = $(MAKE) --no-print-directory -f examples/$(1)/Makefile VENV_PYTHON=$(BIN)/python

hw5 fra-eng multi30k general low-resource domain: %: %-all ;

hw5-%: $(INSTALLED)
	@+$(call example,hw5_es_en) $*

fra-eng-%: $(INSTALLED)
	@+$(call example,fra_eng) $*

multi30k-%: $(INSTALLED)
	@+$(call example,multi30k) $*

general-%: $(INSTALLED)
	@+$(call example,general) $*

low-resource-%: $(INSTALLED)
	@+$(call example,low_resource) $*

domain-%: $(INSTALLED)
	@+$(call example,domain) $*

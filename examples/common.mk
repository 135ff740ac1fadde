# What the examples share: rules for preprocess, train, generate, score, sweep and report.
#
# Each output folder's name ends in a checksum of all that went into it: the data's contents, the flags and the
# recipe. So the same command restarts where it stopped, other data or settings get other folders, and nothing is
# replaced.
#
#   DATA=PATH          the corpus; it is downloaded if you name none
#   WORK=DIR           where outputs go (default: work/ in the example's folder)
#   RECIPE=NAME        one of the example's NAME.toml files; or CONFIG=FILE for your own
#   PREPROCESS_FLAGS=, FLAGS=, GENERATE_FLAGS=   more flags for preprocess, train and generate
#   THREADS=N          threads for each model
#   JOBS=N             models that a sweep trains at a time (default: one for each core)
#   VENV_PYTHON=PATH   a Python that has nodemt (default: .venv's, which is set up if need be)

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

EXAMPLES := $(HERE)/..
TYPED_IN ?= $(PWD)
WORK ?= $(HERE)/work
CONFIG = $(HERE)/$(RECIPE).toml
NODEMT = $(VENV_PYTHON) -m nodemt_cli
SCRIPT = PYTHONPATH=$(EXAMPLES)$${PYTHONPATH:+:$$PYTHONPATH} $(VENV_PYTHON)

quote = '$(subst ','\'',$(1))'
exists = $(shell test -e $(call quote,$(1)) && echo yes)
checksum = $(shell printf %08x "$$({ $(1); } | cksum | awk '{ print $$1 }')")
key = $(call checksum,printf %s $(call quote,$(strip $(1))))
# A path as it was typed, and a checksum of the files whose names begin so.
typed = $(call quote,$(if $(filter /%,$(firstword $(1))),,$(TYPED_IN)/)$(1))
contents = $(call checksum,find $(call typed,$(1))* -type f -exec cksum {} + | sort)
# The settings that CONFIG gives one command, without comments.
settings = $(shell awk '/^ *\[/ { skip = !/$(1)/ } { sub(/(^|[ \t])[\043][^"]*$$/, "") } !skip' $(call quote,$(CONFIG)))

ifneq ($(words $(WORK)),1)
$(error WORK must name a folder with no spaces in its path, not "$(WORK)")
endif
ifeq ($(call exists,$(CONFIG)),)
$(error There is no $(CONFIG). RECIPE is one of: $(basename $(notdir $(wildcard $(HERE)/*.toml))))
endif
$(foreach command,preprocess train generate,$(eval settings.$(command) := $$(call settings,$(command))))

.PHONY: all setup
setup:
ifndef VENV_PYTHON
VENV_PYTHON := $(EXAMPLES)/../.venv/bin/python
setup:
	@$(MAKE) -s -C $(EXAMPLES)/.. install
endif

# The corpus. An example names its FILES and their URL; they end up in the folder CORPUS.

ifdef DATA
# After `make -C`, a relative path still means what it meant where it was typed.
SOURCE := $(if $(filter ~/%,$(firstword $(DATA))),$(DATA:~/%=$(HOME)/%),$(DATA))
ifeq ($(filter /%,$(firstword $(SOURCE))),)
SOURCE := $(if $(call exists,$(TYPED_IN)/$(SOURCE)),$(TYPED_IN)/)$(SOURCE)
endif
ifeq ($(call exists,$(SOURCE)),)
$(error DATA=$(DATA) does not exist. Name the corpus, or leave DATA out to download it)
endif
CORPUS_KEY := $(call checksum,for file in $(foreach end,$(FILES:%=/%) $(FILES:%=/%.gz) '',$(call quote,$(SOURCE))$(end)); \
	do test -f "$$file" && cksum < "$$file"; done; echo $(FILES))
else
SOURCE := $(URL)
CORPUS_KEY := $(call key,$(URL) $(FILES))
endif
CORPUS := $(WORK)/corpus-$(CORPUS_KEY)

$(CORPUS): | setup
	$(SCRIPT) $(EXAMPLES)/fetch.py $(call quote,$(SOURCE)) $@ $(FILES)

# $(eval $(call dataset,NAME)) preprocesses the corpus with the flags in preprocess.NAME, into $(data.NAME).
define dataset
key.data.$(1) := $$(call key,$$(subst $$(CORPUS),,$$(preprocess.$(1))) $$(CORPUS_KEY) $$(settings.preprocess) \
	$$(PREPROCESS_FLAGS))
data.$(1) := $$(WORK)/data-$(1)-$$(key.data.$(1))

$$(data.$(1)): | $$(CORPUS) setup
	$$(NODEMT) preprocess --config $$(call quote,$$(CONFIG)) $$(PREPROCESS_FLAGS) $$(preprocess.$(1)) --destdir $$@
endef

threads = $(if $(THREADS),--threads $(THREADS))
# Under a time limit, the number of threads decides how far training gets.
with_threads = $(1) $(if $(findstring max-minutes,$(1)),$(threads))
# Side by side, live displays would garble each other, so each model gets a log.
log = $(if $(filter -j%,$(MAKEFLAGS)),2>> $(1).log || { tail -n 20 $(1).log >&2; exit 1; })

# $(eval $(call experiment,NAME,DATASET[,FOLDER])) trains with the flags in train.NAME, into $(run.NAME), and
# translates. Ask for $(run.NAME)/trained, $(results.NAME)/translated or $(results.NAME)/PROTOCOL.json.
define experiment
run.$(1) := $(or $(3),$(WORK))/$(1)-$$(call key,$$(key.data.$(2)) \
	$$(call with_threads,$$(settings.train) $$(FLAGS) $$(subst $$(WORK),,$$(value train.$(1)))))

$$(run.$(1))/trained: | $$(data.$(2)) setup
	$$(NODEMT) train $$(data.$(2)) --config $$(call quote,$$(CONFIG)) $$(threads) $$(FLAGS) $$(train.$(1)) \
		--save-dir $$(@D) $$(call log,$$(run.$(1)))
	@touch $$@

$(call translation,$(1),$(2))
endef

# $(eval $(call translation,NAME,DATASET)) translates the test split with $(run.NAME), into $(results.NAME).
define translation
results.$(1) := $$(run.$(1))/test-$$(call key,$$(settings.generate) $$(GENERATE_FLAGS))

$$(results.$(1))/translated: $$(run.$(1))/trained | $$(data.$(2)) setup
	$$(NODEMT) generate $$(data.$(2)) --config $$(call quote,$$(CONFIG)) $$(threads) $$(GENERATE_FLAGS) \
		--path $$(run.$(1))/checkpoint_best.pt --results-path $$(@D) $$(call log,$$(run.$(1)))
	@touch $$@
endef

metrics.standard = --bleu --chrf --rouge
metrics.hw5 = --bleu
metrics.fra-eng = --rouge

define protocol
%/$(1).json: %/translated | setup
	$$(NODEMT) score --config $$(call quote,$$(CONFIG)) --results-path $$* --protocol $(1) $$(metrics.$(1)) --json > $$@.tmp
	@mv $$@.tmp $$@
endef
$(foreach name,standard hw5 fra-eng,$(eval $(call protocol,$(name))))

# $(call sweep,NAME,DATASET,FLAGS) --vary ... trains a grid into $(call swept,NAME,DATASET,FLAGS), and prints its table.
swept = $(WORK)/$(1)-$(call key,$(key.data.$(2)) $(call with_threads,$(settings.train) $(FLAGS) $(3)))
sweep = $(NODEMT) sweep $(data.$(2)) --config $(call quote,$(CONFIG)) $(threads) $(if $(JOBS),--jobs $(JOBS)) \
	$(FLAGS) $(GENERATE_FLAGS) $(3) --save-dir $(call swept,$(1),$(2),$(3))

# $(call table,NAMES,FILE) compares finished experiments, in FILE and on the screen.
table = $(NODEMT) report $(foreach name,$(1),$(results.$(name))) --table $(2) --force
# COMMAND $(call keep,FILE) saves a command's output, whole or not at all, and shows it.
keep = > $(1).tmp && mv $(1).tmp $(1) && cat $(1) && echo "Saved as $(1)" >&2

# Paper 2: nine small seq2seq models, French to English. DATA is fra.txt, its folder or its zip.
#
#   make tables     Tables 1 and 2 beside the paper's, with training times
#   make figure     Figure 3: model A's loss and ROUGE-1 over EPOCHS epochs
#   make            both
#   make seeds      the spread of the models REPEATED over SEEDS
#   make standard   standard scores for model BEST, on a split in which no sentence is on two sides
#
# RECIPE is paper or fast. MODELS chooses the tables' rows, by name or by the paper's letter.
# ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= paper
THREADS ?= 1
extra.paper = transformer-gru-last-masked
extra.fast = transformer-quick transformer-quick-words
MODELS ?= A B C D E F G H I gru-gru-2 gru-gru-3 $(extra.$(RECIPE))
REPEATED ?= G I
SEEDS ?= 1,2,3
BEST ?= gru-gru-attn
EPOCHS ?= 10
URL = https://www.manythings.org/anki/fra-eng.zip
FILES = fra.txt
include $(HERE)/../common.mk

.NOTPARALLEL:
name.A = gru-gru
name.B = lstm-lstm
name.C = bilstm-gru
name.D = gru-gru-attn
name.E = lstm-lstm-attn
name.F = transformer-gru-mean
name.G = transformer-gru-last
name.H = transformer-gru-max
name.I = transformer-gru-conv
names = $(foreach model,$(1),$(or $(name.$(model)),$(model)))

padding = $(if $(filter paper,$(RECIPE)),--attend-padding)
$(foreach name,$(call names,A B C D E),$(eval model.$(name) := $(name)))
$(foreach name,$(call names,F G H I),$(eval model.$(name) := $(name) $(padding)))
model.gru-gru-2 = gru-gru --layers 2
model.gru-gru-3 = gru-gru --layers 3
model.transformer-gru-last-masked = transformer-gru-last
# It is small, and learns for more epochs than the others.
model.transformer-quick = transformer-quick --max-epoch 60
model.transformer-quick-words = $(model.transformer-quick) --no-own-subwords
comma = ,
vary = --vary 'arch=$(foreach name,$(1),$(model.$(name))$(comma))'

rows := $(call names,$(MODELS))
best := $(call names,$(BEST))
repeated := $(call names,$(REPEATED))
$(foreach name,$(rows) $(best) $(repeated),$(if $(model.$(name)),,$(error There is no model $(name). Choose from A to I, or: \
	$(sort $(patsubst model.%,%,$(filter model.%,$(.VARIABLES)))))))

random = --split random --vocab-before-split
preprocess.random = --corpus $(CORPUS)/fra.txt $(random)
preprocess.figure = --corpus $(CORPUS)/fra.txt $(random) --valid-size 0.1 --test-size 0
preprocess.grouped = --corpus $(CORPUS)/fra.txt
$(foreach name,random figure grouped,$(eval $(call dataset,$(name))))

# Every epoch is to run, whatever limits the recipe has.
train.figure := --arch gru-gru --max-epoch $(EPOCHS) --patience $(EPOCHS) \
	$(if $(findstring max-minutes,$(settings.train)),--max-minutes 1440) \
	--best-checkpoint-metric rouge --valid-protocol fra-eng
$(eval $(call experiment,figure,figure))

.PHONY: tables seeds figure standard
all: tables figure

# The two share a folder, so the tables' runs serve as the first seed.
grid = $(call sweep,$(RECIPE),random) --protocol fra-eng --rouge
tables: | $(data.random) setup
	$(grid) $(call vary,$(rows)) --vary seed=1 > /dev/null
	@$(SCRIPT) $(HERE)/tables.py $(call swept,$(RECIPE),random)/*_seed-1 $(call keep,$(WORK)/tables-$(RECIPE).md)

seeds: | $(data.random) setup
	$(grid) $(call vary,$(repeated)) --vary 'seed=$(SEEDS)' $(call keep,$(WORK)/seeds-$(RECIPE).md)

figure: $(run.figure)/trained | setup
	@$(SCRIPT) $(HERE)/figure.py $(run.figure) $(WORK)/figure3-$(RECIPE).png $(call keep,$(WORK)/figure3-$(RECIPE).md)

standard: | $(data.grouped) setup
	$(call sweep,standard,grouped) --bleu --chrf --rouge $(call vary,$(best)) $(call keep,$(WORK)/standard-$(RECIPE).md)

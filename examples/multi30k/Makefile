# Multi30k from SRC to TGT, any two of de, en and fr. DATA is a folder with train, val and test_2016_flickr in
# both languages, plain or gzipped.
#
#   make transformer-tiny   train that one of MODELS for MINUTES minutes, and score it
#   make equal-time         all of MODELS, with paired significance against the first
#   make equal-updates      ode-transformer-tiny against transformer-tiny at the updates that the former reached
#   make                    both comparisons
#
# ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
SRC = de
TGT = en
MINUTES ?= 10
MODELS ?= transformer-tiny ode-transformer-tiny lstm-attn
URL = https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/
FILES = $(foreach split,train val test_2016_flickr,$(split).$(SRC) $(split).$(TGT))
include $(HERE)/../common.mk

ifneq ($(words $(SRC) $(TGT)) $(words $(filter $(SRC) $(TGT),de en fr)),2 2)
$(error SRC and TGT are two of de, en and fr, not "$(SRC)" and "$(TGT)")
endif

pair := $(SRC)-$(TGT)
preprocess.$(pair) = -s $(SRC) -t $(TGT) \
	--trainpref $(CORPUS)/train --validpref $(CORPUS)/val --testpref $(CORPUS)/test_2016_flickr
$(eval $(call dataset,$(pair)))

ode = ode-transformer-tiny
timed := $(sort $(MODELS) $(ode))
$(foreach name,$(timed),$(eval train.$(name) := --arch $(name) --max-minutes $(MINUTES)))
$(foreach name,$(timed),$(eval $(call experiment,$(name),$(pair))))

# This run lies inside the one whose updates it matches, so that it cannot outlive it.
matched = transformer-tiny-equal-updates
train.$(matched) = --arch transformer-tiny \
	--max-update $$(tail -n 1 $(run.$(ode))/train.jsonl | sed 's/.*"update": *\([0-9]*\).*/\1/')
$(eval $(call experiment,$(matched),$(pair),$(run.$(ode))))
$(run.$(matched))/trained: $(run.$(ode))/trained

translated = $(foreach name,$(1),$(results.$(name))/translated)
compare = $(call table,$(1),$(WORK)/$@-$(pair).md)

.PHONY: equal-time equal-updates $(timed)
all: equal-time equal-updates

$(foreach name,$(timed),$(eval $(name): $(call translated,$(name))))
$(timed): | setup
	@$(call compare,$@)

equal-time: $(call translated,$(MODELS)) | setup
	@$(call compare,$(MODELS))

equal-updates: $(call translated,$(matched) $(ode)) | setup
	@$(call compare,$(matched) $(ode))

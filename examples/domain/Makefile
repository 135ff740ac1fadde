# From a general model and a small translation memory to a model for that domain.
#
#   DATA=DIR          a general corpus: SPLITS, each in both languages
#   MEMORY=PATH       the domain's pairs: any file that preprocess reads, or two files' name without .LANG
#   SRC=es TGT=en     the direction
#   MODEL=PATH        the general model, as a checkpoint or a run, or
#   PRETRAINED=NAME   one to import. With neither, it is trained on DATA for MINUTES minutes
#
#   make              fine-tune on MEMORY, with no flag and with DATA mixed in, and score all three models on both domains
#
# FLAGS go to fine-tuning. ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
SRC = es
TGT = en
SPLITS = train dev test
MINUTES = 10
FILES = $(foreach split,$(SPLITS),$(split).$(SRC) $(split).$(TGT))
ifeq ($(and $(DATA),$(MEMORY)),)
$(error Give DATA=DIR, a general corpus, and MEMORY=PATH, the pairs of your domain)
endif
include $(HERE)/../common.mk

preprocess.general = -s $(SRC) -t $(TGT) $(join --trainpref= --validpref= --testpref=,$(SPLITS:%=$(CORPUS)/%))
$(eval $(call dataset,general))
memory := memory-$(call contents,$(MEMORY))
preprocess.$(memory) := -s $(SRC) -t $(TGT) --clean --valid-size 0.1 --test-size 0.1 \
	$(if $(shell test -f $(call typed,$(MEMORY)) && echo yes),--corpus,--trainpref) $(call typed,$(MEMORY))
$(eval $(call dataset,$(memory)))

# The general model is kept as a run's checkpoint, wherever it came from.
run.original := $(WORK)/original-$(call key,$(PRETRAINED) \
	$(if $(MODEL),$(call contents,$(MODEL)),$(key.data.general) $(MINUTES) $(threads)))
$(run.original)/trained: | $(data.general) setup
	@mkdir -p $(@D)
ifdef MODEL
	cp $(call typed,$(MODEL))$(if $(shell test -d $(call typed,$(MODEL)) && echo yes),/checkpoint_best.pt) $(@D)/checkpoint_best.pt
else ifdef PRETRAINED
	$(NODEMT) import $(call quote,$(PRETRAINED)) -s $(SRC) -t $(TGT) --output $(@D)/checkpoint_best.pt
else
	$(NODEMT) train $(data.general) $(threads) --max-minutes $(MINUTES) --save-dir $(@D)
endif
	@touch $@

train.fine-tuned := --finetune-from-model $(run.original)
train.mixed := $(train.fine-tuned) --mix-data $(data.general)
$(foreach name,fine-tuned mixed,$(eval $(call experiment,$(name),$(memory))))
$(run.fine-tuned)/trained $(run.mixed)/trained: $(run.original)/trained

# Each model translates each domain's test split, under the name MODEL@DOMAIN.
models = original fine-tuned mixed
define test
run.$(1)@$(2) := $$(run.$(1))/on-$$(key.data.$(2))
$$(run.$(1)@$(2))/trained: $$(run.$(1))/trained
	@mkdir -p $$(@D) && ln -sf ../checkpoint_best.pt $$(@D) && touch $$@
$(call translation,$(1)@$(2),$(2))
endef
$(foreach name,$(models),$(foreach domain,$(memory) general,$(eval $(call test,$(name),$(domain)))))
scores = $(results.$(1)@$(memory))/standard.json $(results.$(1)@general)/standard.json

all: $(foreach name,$(models),$(call scores,$(name))) | setup
	@$(SCRIPT) $(HERE)/both_domains.py $(foreach name,$(models),--model $(name) $(call scores,$(name))) \
		$(call keep,$(run.mixed)/summary.md)

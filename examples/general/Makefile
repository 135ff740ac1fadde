# Spanish to English, for ordinary prose: clean the corpora, add the dictionaries, train, and score on FLORES.
#
#   make                train the default model for MINUTES minutes; FLORES dev validates and devtest tests
#   make data           only prepare the corpus
#   make hw5-node       train node-t-concat --adjoint on it for MINUTES minutes, and score it on paper 1's test set
#   make hw5-baseline   the same for paper 1's baseline
#   make hw5            both, in one table
#
# DATA is a folder of corpora, as `preprocess --corpus` reads it. Three subfolders have their own use:
#
#   dictionaries/   word lists
#   flores/         FLORES dev and devtest. Without it, DATA's own dev and test sets serve, or pairs are held out
#   hw5_es_en/      the course's dev and test sets, which the hw5 targets need
#
# If DATA has a folder general_es_en/, the corpora are only that, news_es_en/ and tatoeba_es_en/train.
# Without DATA, three corpora of OPUS, the MUSE dictionary and the test sets are downloaded.
# ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
MINUTES ?= 25
URL = https://object.pouta.csc.fi
OPUS = News-Commentary/v16 GlobalVoices/v2018q4 Tatoeba/v2023-04-12
MUSE_URL = https://dl.fbaipublicfiles.com/arrival/dictionaries
FLORES_URL = https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz
HW5_URL = https://web.stanford.edu/class/archive/cs/cs224n/cs224n.1194/assignments/a5_public.zip
include $(HERE)/../common.mk

# CORPUS becomes a link to DATA, or the folder of the downloads. `has` keeps those of some paths that it holds.
ifdef DATA
has = $(shell cd $(call quote,$(SOURCE)) && ls -d $(1) 2> /dev/null)
ifeq ($(call exists,$(SOURCE)/.),)
$(error DATA=$(DATA) is a file. Name a folder of corpora)
endif
folders := $(if $(call has,general_es_en),$(call has,general_es_en news_es_en),.)
prefixes := $(if $(call has,general_es_en),$(if $(call has,tatoeba_es_en),tatoeba_es_en/train))
word_lists := $(filter-out $(addprefix dictionaries/,README% readme% LICEN% licen%),$(call has,dictionaries/*))
CORPUS_KEY := $(call checksum,cd $(call quote,$(SOURCE)) && \
	find -L $(folders) $(call has,$(prefixes:%=%.*) dictionaries flores hw5_es_en) -type f -exec cksum {} + | sort)
CORPUS := $(WORK)/corpora-$(CORPUS_KEY)

$(CORPUS):
	@mkdir -p $(@D)
	ln -sfn "$$(cd $(call quote,$(SOURCE)) && pwd)" $@
else
has = $(1)
folders := opus
word_lists := dictionaries/es-en.txt
CORPUS_KEY := $(call key,$(OPUS))
CORPUS := $(WORK)/downloads-$(CORPUS_KEY)
fetch = $(SCRIPT) $(EXAMPLES)/fetch.py

$(CORPUS): | $(OPUS:%=$(CORPUS)/opus/%) $(CORPUS)/dictionaries
$(CORPUS)/opus/%: | setup
	$(fetch) '$(URL)/OPUS-$*/moses/{}' $@ en-es.txt.zip
$(CORPUS)/dictionaries: | setup
	$(fetch) '$(MUSE_URL)/{}' $@ es-en.txt
$(CORPUS)/flores: | setup
	$(fetch) $(FLORES_URL) $@ spa_Latn.dev eng_Latn.dev spa_Latn.devtest eng_Latn.devtest
$(CORPUS)/hw5_es_en: | setup
	$(fetch) $(HW5_URL) $@ dev.es dev.en test.es test.en
endif

inputs = $(folders:%=--corpus $(CORPUS)/%) $(prefixes:%=--trainpref $(CORPUS)/%) $(word_lists:%=--lexicon $(CORPUS)/%)
held_out = $(if $(call has,$(1)),--validpref $(CORPUS)/$(1)/dev --testpref $(CORPUS)/$(1)/$(2))

preprocess.general := $(inputs) $(call held_out,flores,devtest)
$(eval $(call dataset,general))
train.general := --max-minutes $(MINUTES)
$(eval $(call experiment,general,general))

# The course's text has lost its non-ASCII letters, so the training text loses them too.
preprocess.hw5 := $(inputs) $(call held_out,hw5_es_en,test) --normalize drop-non-ascii
$(eval $(call dataset,hw5))
# They take the batch size that the default model chooses for this corpus.
long_run := --max-minutes $(MINUTES) --max-tokens 4000 --validate-interval-updates 600
train.hw5-node := --arch node-t-concat --adjoint $(long_run)
train.hw5-baseline := --arch baseline $(long_run)
papers := hw5-node hw5-baseline
$(foreach name,$(papers),$(eval $(call experiment,$(name),hw5)))

ifndef DATA
$(data.general): | $(CORPUS)/flores
$(data.hw5): | $(CORPUS)/hw5_es_en
else ifneq ($(filter hw5%,$(MAKECMDGOALS)),)
$(if $(call has,hw5_es_en),,$(error DATA=$(DATA) has no folder hw5_es_en with the course's dev and test sets))
endif

table = $(NODEMT) report $(foreach name,$(1),$(results.$(name))) --output $(WORK)/$(2).html --table $(WORK)/$(2).md
scored = $(foreach name,$(1),$(results.$(name))/standard.json $(results.$(name))/hw5.json)

.PHONY: data hw5 $(papers)
all: $(results.general)/standard.json | setup
	@$(call table,general,general)
	@echo "The model is $(run.general)/checkpoint_best.pt"

data: | $(data.general)
	@echo "The data is in $(data.general)"

$(foreach name,$(papers),$(eval $(name): $(call scored,$(name))))
hw5: $(call scored,$(papers))
hw5 $(papers): | setup
	@$(call table,$(or $(filter $@,$(papers)),$(papers)),$@)

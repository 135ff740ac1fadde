# From a few thousand pairs to a translator: a parent model, related languages, both directions and monolingual text.
#
#   make                all of these in one model, for MINUTES minutes, scored in each direction
#   make separate       a model from the parent for each language, with all its pairs, for MINUTES minutes each
#   make steps          the first language from the parent, and with each other step, for STEP_MINUTES minutes each
#   make transfer       each language from scratch and from the parent, for SHORT minutes
#   make two-way        two one-way models of SHORT minutes, and a two-way model of twice that
#   make regularisers   the first language with each regulariser, for STEP_MINUTES minutes
#
#   DATA=DIR            for each language, this folder or one inside it has train and dev, as .SRC and .LANG. These
#                       are used too if they are there: test, news (more pairs), lexicon.*, and mono.LANG or news.LANG
#   SRC=es LANGUAGES=   the languages (default: those of gn, aym and hch that DATA has)
#   PARENT=PATH         a checkpoint or a run. Default: if DATA has the corpora of ../general, that example's model
#   SEEDS='1 2'         the tables show the mean over these
#   TEST=test           score the test sets, not the dev sets
#
# Without DATA, the Guarani task of AmericasNLP 2021 is downloaded. ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
SRC = es
TEST = dev
SEEDS = 1
MINUTES = 55
STEP_MINUTES = 10
SHORT = 5
PARENT_MINUTES = 25
URL = https://raw.githubusercontent.com/AmericasNLP/americasnlp2021/main/data/guarani-spanish/{}
FILES = $(foreach split,$(sort train dev $(TEST)),$(split).es $(split).gn)
include $(HERE)/../common.mk

# CORPUS becomes a link to DATA, or the folder of the download. `has` keeps those of some paths that it holds.
ifdef DATA
has = $(shell cd $(call quote,$(SOURCE)) && ls -d $(1) 2> /dev/null)
folder = $(dir $(firstword $(call has,train.$(1) train.$(1).* */train.$(1) */train.$(1).*)))
LANGUAGES := $(strip $(foreach code,gn aym hch,$(if $(call folder,$(code)),$(code))))
$(foreach code,$(or $(LANGUAGES),gn),$(if $(call folder,$(code)),,$(error DATA=$(DATA) has no train.$(code). \
	Name a folder that has it, or your own languages with LANGUAGES=)))
CORPUS_KEY := $(call checksum,cd $(call quote,$(SOURCE)) && \
	find -L $(foreach code,$(LANGUAGES),$(call folder,$(code))) -maxdepth 1 -type f -exec cksum {} + | sort)
CORPUS := $(WORK)/corpora-$(CORPUS_KEY)

$(CORPUS):
	@mkdir -p $(@D)
	ln -sfn "$$(cd $(call quote,$(SOURCE)) && pwd)" $@
else
has = $(filter $(subst *,%,$(1)),$(FILES))
LANGUAGES = gn
endif

first := $(firstword $(LANGUAGES))
# $(call own,LANG,PATTERNS) are those of a language's files that exist. $(call given,FLAG,LANG,NAME) names a pair of them.
own = $(addprefix $(CORPUS)/,$(call has,$(addprefix $(call folder,$(1)),$(2))))
given = $(if $(call own,$(2),$(3).$(SRC)*),$(1) $(CORPUS)/$(call folder,$(2))$(3))
splits = $(call given,--trainpref,$(1),train) $(call given,--validpref,$(1),dev) $(call given,--testpref,$(1),test)

define datasets
preprocess.$(1) := -s $(SRC) -t $(1) $(call splits,$(1))
preprocess.from_$(1) := -s $(1) -t $(SRC) $(call splits,$(1))
preprocess.all_$(1) := $$(preprocess.$(1)) $(call given,--trainpref,$(1),news) $(addprefix --lexicon=,$(call own,$(1),lexicon.*))
$$(foreach name,$(1) from_$(1) all_$(1),$$(eval $$(call dataset,$$(name))))
endef
$(foreach code,$(LANGUAGES),$(eval $(call datasets,$(code))))
monolingual = $(foreach code,$(1),$(addprefix --monolingual=,$(call own,$(code),mono.$(code)* news.$(code)*)))

# The parent is copied into WORK, under a name that changes with it.
ifdef PARENT
parent := $(WORK)/parent-$(call contents,$(PARENT)).pt
$(parent):
	@mkdir -p $(@D)
	cp $(call typed,$(PARENT))$(if $(shell test -d $(call typed,$(PARENT)) && echo yes),/checkpoint_best.pt) $@
else ifneq ($(call has,general_es_en),)
parent := $(WORK)/parent-$(call key,$(PARENT_MINUTES) $(threads) $(FLAGS)).pt
$(parent): | setup
	$(MAKE) -f $(EXAMPLES)/general/Makefile DATA=$(call quote,$(SOURCE)) MINUTES=$(PARENT_MINUTES) WORK=$(@:.pt=)
	cp $(@:.pt=)/general-*/checkpoint_best.pt $@
endif
from_parent := $(addprefix --finetune-from-model ,$(parent))

# $(call model,NAME,DATASETS,MINUTES,FLAGS) trains with each seed. $(call scored,NAME,DATASETS,DIRECTIONS,TARGET) has
# TARGET's table show it on these datasets, in each of `to` and `from` their languages.
model = $(foreach seed,$(SEEDS),$(eval $(call seeded,$(1)-seed$(seed),$(2),--max-minutes $(3) --seed $(seed) $(4))))
define seeded
train.$(1) := $(foreach name,$(wordlist 2,99,$(2)),$(data.$(name))) $(3)
$(call experiment,$(1),$(firstword $(2)))
$$(run.$(1))/trained: | $(foreach name,$(2),$(data.$(name))) $(filter $(parent),$(3))
endef

language = $(lastword $(subst _, ,$(1)))
to = $(SRC) $(call language,$(1))
from = $(call language,$(1)) $(SRC)
named = $(firstword $(1))-$(lastword $(1))
decoding := $(call key,$(settings.generate) $(GENERATE_FLAGS))
scored = $(foreach seed,$(SEEDS),$(foreach name,$(2),$(foreach way,$(3), \
	$(eval $(call one_score,$(1),$(run.$(1)-seed$(seed)),$(name),$(call $(way),$(name)),$(4))))))
define one_score
results := $(2)/$(TEST)-$(call named,$(4))-$(decoding)
rows.$(5) := $$(rows.$(5)) --score $(1) $(call named,$(4)) $$(results)/standard.json
$(5): $$(results)/standard.json
$$(results)/translated: $(2)/trained | setup
	$$(NODEMT) generate $(data.$(3)) -s $(firstword $(4)) -t $(lastword $(4)) --config $$(call quote,$$(CONFIG)) \
		--gen-subset $(if $(filter test,$(TEST)),test,valid) $$(threads) $$(GENERATE_FLAGS) \
		--path $(2)/checkpoint_best.pt --results-path $$(@D)
	@touch $$@
endef
# $(call row,TARGET,NAME,DATASETS,MINUTES,FLAGS,DIRECTIONS) does both. Models named ROW@... share a row.
row = $(call model,$(2),$(3),$(4),$(5)) $(call scored,$(2),$(3),$(6),$(1))

everything := $(LANGUAGES:%=all_%)
goal := $(or $(MAKECMDGOALS),all)
ifneq ($(filter all,$(goal)),)
$(call row,all,best,$(everything),$(MINUTES),$(from_parent) --two-way $(call monolingual,$(LANGUAGES)),to from)
endif
ifneq ($(filter separate,$(goal)),)
$(foreach code,$(LANGUAGES),$(call row,separate,separate@$(code),all_$(code),$(MINUTES),$(from_parent),to))
endif
ifneq ($(filter steps,$(goal)),)
step = $(call model,$(1),$(2),$(STEP_MINUTES),$(from_parent) $(3)) $(call scored,$(1),$(firstword $(2)),to,steps)
$(call step,plain,$(first))
$(call step,more-pairs,all_$(first))
$(if $(word 2,$(LANGUAGES)),$(call step,languages,$(LANGUAGES)))
$(if $(call monolingual,$(first)),$(call step,monolingual,$(first),$(call monolingual,$(first))))
endif
ifneq ($(filter transfer,$(goal)),)
$(if $(parent),,$(error make transfer needs PARENT=PATH))
$(foreach code,$(LANGUAGES),$(call row,transfer,scratch@$(code),$(code),$(SHORT),,to) \
	$(call row,transfer,parent@$(code),$(code),$(SHORT),$(from_parent),to))
endif
ifneq ($(filter two-way,$(goal)),)
$(call row,two-way,one-way@to,$(first),$(SHORT),$(from_parent),to)
$(call row,two-way,one-way@from,from_$(first),$(SHORT),$(from_parent),from)
$(call row,two-way,two-way,$(first),$(shell awk 'BEGIN { print 2 * $(SHORT) }'),$(from_parent) --two-way,to from)
endif
ifneq ($(filter regularisers,$(goal)),)
$(foreach flag,none consistency=1 word-dropout=0.1, \
	$(call row,regularisers,$(firstword $(subst =, ,$(flag))),$(first),$(STEP_MINUTES),$(from_parent) $(filter-out --none,--$(flag)),to))
endif

.PHONY: separate steps transfer two-way regularisers
all separate steps transfer two-way regularisers: | setup
	@$(SCRIPT) $(HERE)/table.py $(rows.$@) $(call keep,$(WORK)/$@-$(TEST).md)
	@$(if $(filter all,$@),echo "The model is $(run.best-seed$(firstword $(SEEDS)))/checkpoint_best.pt")

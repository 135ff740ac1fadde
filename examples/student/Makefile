# A small, fast student of any model, exported for CTranslate2.
#
#   MODEL=PATH      the teacher: a checkpoint or a run
#   DATA=DIR        a corpus: SPLITS, each in both languages. The student learns the teacher's translations of train
#   SRC=es TGT=en   the direction
#
#   make            translate, train, export in int8, and compare the two on the test split, on one core
#
# FLAGS go to the student's training, and GENERATE_FLAGS to the teacher. ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
SRC = es
TGT = en
SPLITS = train dev test
FILES = $(foreach split,$(SPLITS),$(split).$(SRC) $(split).$(TGT))
ifeq ($(and $(DATA),$(MODEL)),)
$(error Give MODEL=PATH, the teacher, and DATA=DIR, a corpus)
endif
include $(HERE)/../common.mk

held_out = $(join --validpref= --testpref=,$(addprefix $(CORPUS)/,$(wordlist 2,3,$(SPLITS))))
preprocess.real = -s $(SRC) -t $(TGT) --trainpref $(CORPUS)/$(firstword $(SPLITS)) $(held_out)
$(eval $(call dataset,real))

taught := taught-$(call key,$(call contents,$(MODEL)) $(key.data.real) $(settings.generate) $(GENERATE_FLAGS))
$(WORK)/$(taught)/train.$(TGT): | $(data.real) setup
	$(NODEMT) generate $(data.real) --config $(call quote,$(CONFIG)) $(threads) $(GENERATE_FLAGS) \
		--path $(call typed,$(MODEL)) --gen-subset train --results-path $(@D)
	cp $(@D)/sources.txt $(@D)/train.$(SRC)
	cp $(@D)/hypotheses.txt $@.tmp && mv $@.tmp $@

preprocess.$(taught) = -s $(SRC) -t $(TGT) --trainpref $(WORK)/$(taught)/train $(held_out)
$(eval $(call dataset,$(taught)))
$(data.$(taught)): | $(WORK)/$(taught)/train.$(TGT)
$(eval $(call experiment,student,$(taught)))

exported = $(run.student)/ctranslate2
$(exported)/model.bin: $(run.student)/trained | setup
	$(NODEMT) export --path $(run.student) --format ctranslate2 --quantize int8 --output $(@D)

all: $(exported)/model.bin | setup
	@$(SCRIPT) $(HERE)/compare.py $(call typed,$(MODEL)) $(exported) \
		$(addprefix $(CORPUS)/$(lastword $(SPLITS)).,$(SRC) $(TGT)) $(call keep,$(run.student)/summary.md)
	@echo "The student is in $(exported)" >&2

# Paper 1: Neural ODE word encoders, Spanish to English. DATA is a folder or a zip in the course's layout:
# train, dev and test, each as .es and .en.
#
#   make            train ARCH, translate the test set, and score it by sacreBLEU and on the course's scale
#   make train      only train
#   make side-by-side SENTENCES=FILE MODELS="RUN RUN"
#                   each sentence, over each model's translation. Without MODELS, the model of `make`
#   study.mk has the targets of the paper's study
#
# RECIPE is default or paper. ADJOINT=1 takes gradients by the adjoint method. TRAIN, DEV and TEST name other
# files, such as TRAIN=train_tiny. ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
ARCH = node-t-concat
TRAIN = train
DEV = dev
TEST = test
URL = https://web.stanford.edu/class/archive/cs/cs224n/cs224n.1194/assignments/a5_public.zip
FILES = $(foreach split,$(TRAIN) $(DEV) $(TEST),$(split).es $(split).en)
include $(HERE)/../common.mk

ifneq ($(filter-out 0 1,$(ADJOINT)),)
$(error ADJOINT is 1 or 0, not $(ADJOINT))
endif

ifeq ($(filter side-by-side,$(MAKECMDGOALS))$(SENTENCES),side-by-side)
$(error side-by-side needs SENTENCES=FILE, with a sentence on each line)
endif

preprocess.es-en = --trainpref $(CORPUS)/$(TRAIN) --validpref $(CORPUS)/$(DEV) --testpref $(CORPUS)/$(TEST)
$(eval $(call dataset,es-en))

adjoint := $(if $(filter 1,$(ADJOINT)),adjoint)
chosen := $(ARCH)$(adjoint:%=-%)
train.$(chosen) := --arch $(ARCH) $(adjoint:%=--%)
$(eval $(call experiment,$(chosen),es-en))

.PHONY: train side-by-side
all: $(results.$(chosen))/standard.json $(results.$(chosen))/hw5.json | setup
	@$(call table,$(chosen),$(results.$(chosen))/summary.md)

train: $(run.$(chosen))/trained
	@echo "The run is in $(run.$(chosen))"

side-by-side: $(if $(MODELS),,$(run.$(chosen))/trained) | setup
	@$(SCRIPT) $(HERE)/side_by_side.py $(call typed,$(SENTENCES)) \
		$(or $(foreach model,$(MODELS),$(call typed,$(model))),$(run.$(chosen)))

STUDY = rates table out-of-domain solvers depth de-fr typos
ifneq ($(filter $(STUDY),$(MAKECMDGOALS)),)
include $(HERE)/study.mk
endif

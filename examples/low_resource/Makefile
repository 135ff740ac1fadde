# Spanish to Guarani, from the AmericasNLP 2021 shared task. DATA is a folder with train and dev, each as .es and .gn.
#
#   make             train the default model, and score it on the dev set, as the task's baseline was
#   make TEST=test   score test.es and test.gn instead, if DATA has them
#
# ../common.mk lists the other variables.

HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
RECIPE ?= default
TEST = dev
URL = https://raw.githubusercontent.com/AmericasNLP/americasnlp2021/main/data/guarani-spanish/{}
FILES = $(foreach split,$(sort train dev $(TEST)),$(split).es $(split).gn)
include $(HERE)/../common.mk

preprocess.es-gn = --trainpref $(CORPUS)/train --validpref $(CORPUS)/dev --testpref $(CORPUS)/$(TEST)
$(eval $(call dataset,es-gn))
$(eval $(call experiment,guarani,es-gn))

all: $(results.guarani)/standard.json | setup
	@$(SCRIPT) $(EXAMPLES)/experiments.py $(call named,guarani) $(call keep,$(results.guarani)/summary.md)

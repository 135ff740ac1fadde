# Paper 1's study. Each target is a `nodemt sweep`, and writes WORK/TARGET.md.
#
#   make table           the paper's four MODELS over SEEDS, for UPDATES updates; also table.tex and table.html
#   make rates           the dev loss of those models at each of RATES, and of a subword model at SUBWORD_RATES
#   make out-of-domain   the ODE model and the default one, for HOUR minutes each on DATA and the pairs in the folder
#                        NEWS, tested on the folder HW5; and their translations of the paper's five sentences
#   make solvers         SOLVERS with their steps and tolerances, at SHORT updates
#   make depth           the deep field's DEPTHS and schedules, likewise
#   make de-fr           German to French, on the folder MULTI30K, likewise
#   make typos           spellings against subwords, on clean text and with a typo in one word of ten
#
# The paper's own models are not augmented and do not copy here, and lines are translated as they are.

.NOTPARALLEL:
override GENERATE_FLAGS += --as-is
UPDATES ?= 860
SHORT ?= 300
HOUR ?= 60
MODELS ?= baseline,node-vanilla --adjoint,node-t-concat,node-t-concat --adjoint
SEEDS ?= 1,2,3
RATES ?= 0.005,0.01,0.02
SUBWORD_RATES ?= 0.0025,0.005,0.01
tolerance = --ode-rtol $(1) --ode-atol $(1)
SOLVERS ?= euler --ode-steps 1,euler --ode-steps 4,midpoint --ode-steps 2,heun3 --ode-steps 2, \
	rk4 --ode-steps 1,rk4 --ode-steps 2,rk4 --ode-steps 4,bosh3 $(call tolerance,1e-3), \
	dopri5 $(call tolerance,1e-2),dopri5 $(call tolerance,1e-3),dopri5 $(call tolerance,1e-4)
DEPTHS ?= 1,2,4,4 --ode-depth-schedule grow,4 --ode-depth-schedule shrink

long = --no-augment --max-update $(UPDATES)
short = --no-augment --max-update $(SHORT)
ode = --arch node-t-concat --adjoint
rk4 = --ode-solver rk4
both_scales = --vary protocol=standard,hw5

preprocess.subwords = $(preprocess.es-en) --tokenizer sentencepiece
$(eval $(call dataset,subwords))

# A dataset from other folders than DATA is named after their contents.
contents = $(call checksum,cat $(1) < /dev/null 2> /dev/null)
ifneq ($(filter de-fr,$(MAKECMDGOALS)),)
ifeq ($(wildcard $(MULTI30K)/train.de*),)
$(error de-fr needs MULTI30K=FOLDER, with train, val and test_2016_flickr in de and fr)
endif
captions := de-fr-$(call contents,$(MULTI30K)/*.de* $(MULTI30K)/*.fr*)
preprocess.$(captions) = -s de -t fr \
	--trainpref $(MULTI30K)/train --validpref $(MULTI30K)/val --testpref $(MULTI30K)/test_2016_flickr
$(eval $(call dataset,$(captions)))
endif

ifneq ($(filter out-of-domain,$(MAKECMDGOALS)),)
ifeq ($(wildcard $(HW5)/test.es),)
$(error out-of-domain needs HW5=FOLDER, with the course's dev and test sets in es and en)
endif
news := $(if $(NEWS),$(basename $(sort $(wildcard $(NEWS)/*.es))))
$(if $(NEWS),$(if $(news),,$(error NEWS=$(NEWS) holds no .es files)))
mixed := mixed-$(call contents,$(foreach prefix,$(news) $(HW5)/dev $(HW5)/test,$(prefix).es $(prefix).en))
preprocess.$(mixed) = $(foreach prefix,$(CORPUS)/$(TRAIN) $(news),--trainpref $(prefix)) \
	--validpref $(HW5)/dev --testpref $(HW5)/test --drop-overlap --normalize drop-non-ascii
$(eval $(call dataset,$(mixed)))
endif

.PHONY: $(STUDY)
saved = $(call keep,$(WORK)/$@.md)
table rates solvers depth typos: | $(data.es-en) setup
rates typos: | $(data.subwords)

table:
	$(call sweep,$@,es-en,$(long) $(rk4)) --vary 'arch=$(MODELS)' --vary 'seed=$(SEEDS)' $(both_scales) $(saved)
	$(NODEMT) report $(call swept,$@,es-en,$(long) $(rk4)) --table $(WORK)/$@.tex -o $(WORK)/$@.html --force > /dev/null

rates:
	{ $(call sweep,$@,es-en,$(long) $(rk4)) --gen-subset valid --vary 'arch=$(MODELS)' --vary 'lr=$(RATES)' && echo && \
		$(call sweep,$@,subwords,$(long) --arch lstm-attn) --gen-subset valid --vary 'lr=$(SUBWORD_RATES)'; } $(saved)

solvers:
	$(call sweep,$@,es-en,$(short) $(ode)) --vary 'ode-solver=$(SOLVERS)' $(saved)

depth:
	$(call sweep,$@,es-en,$(short) --arch node-deep --adjoint $(rk4)) --vary 'ode-depth=$(DEPTHS)' $(saved)

de-fr: | $(data.$(captions)) setup
	$(call sweep,$@,$(captions),$(short) $(rk4)) --vary 'arch=baseline,node-t-concat --adjoint' $(saved)

# The lines of the course's test set that the paper discusses, in its order.
five = 46 12 5322 7710 5985
out-of-domain: | $(data.$(mixed)) setup
	$(call sweep,$@,$(mixed),--max-minutes $(HOUR)) $(both_scales) \
		--vary 'arch=node-t-concat --adjoint $(rk4) --no-augment,transformer-quick' $(saved)
	@for line in $(five); do sed -n $${line}p $(HW5)/test.es; done > $(WORK)/five.es
	@$(SCRIPT) $(HERE)/side_by_side.py --as-is $(WORK)/five.es $(call swept,$@,$(mixed),--max-minutes $(HOUR))/* \
		$(call keep,$(WORK)/five.txt)

pieces = $(call swept,typos,subwords,$(long))/lstm-attn
spellings = $(call swept,typos,es-en,$(long) --adjoint $(rk4))/node-t-concat
typos:
	$(call sweep,$@,subwords,$(long)) --vary arch=lstm-attn > /dev/null
	$(call sweep,$@,es-en,$(long) --adjoint $(rk4)) --vary arch=node-t-concat > /dev/null
	$(SCRIPT) $(HERE)/typos.py $(pieces)/results/sources.txt $(WORK)/typos.es
	for run in $(pieces) $(spellings); do $(NODEMT) generate --config $(call quote,$(CONFIG)) $(threads) $(GENERATE_FLAGS) \
		--path $$run --input $(WORK)/typos.es --output $$run/typos.txt || exit; done
	(for file in results/hypotheses.txt typos.txt; do $(NODEMT) score --bleu --ref $(pieces)/results/references.txt \
		--sys $(pieces)/$$file --sys $(spellings)/$$file || exit; done) $(saved)

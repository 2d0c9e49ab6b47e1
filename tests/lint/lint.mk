# `make lint` checks every source file; `make lint L='user/tools/cli/%'` those that match.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
PYFLAKES ?= pyflakes3
SHELLCHECK ?= shellcheck
# The states that the analyzer visits in a function. Its own 225000 take several times as long.
NODES ?= 10000

LINTED := $(filter $(or $(L),%),$(shell find $(wildcard ring nettrace bpf user tests docs) \
	-name '*.[ch]' -o -name '*.cpp'))
TIDIED := $(addprefix tidy/,$(filter-out %.h,$(LINTED)))

tidy/%.c: TIDY_FLAGS = -std=gnu11 $(WARNINGS) $(INCLUDES)
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_CFLAGS)
tidy/%.cpp: TIDY_FLAGS = -std=c++17 $(WARNINGS) $(INCLUDES)

.PHONY: lint lint-format lint-layers lint-python lint-shell $(TIDIED)

lint:
	@$(MAKE) --no-print-directory --keep-going --output-sync \
		$(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) \
		lint-format lint-layers lint-python lint-shell $(TIDIED)

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(LINTED) </dev/null

lint-layers: $(filter-out $(MESSAGES),$(PRODUCT)) $(call preloaded,user/preload/*)
	@$(PYTHON) tests/lint/layers.py $(BUILD) $^

lint-python:
	@$(PYFLAKES) docs tests

lint-shell:
	@grep -rlE '^(#!.*[/ ](ba)?sh$$|# shellcheck shell=)' $(wildcard .ci scripts packaging tests docs) | \
		xargs -r $(SHELLCHECK) --external-sources

# Without carets, clang does not count the warnings that it hid in system headers.
$(TIDIED): tidy/%: % | $(SKELETONS)
	@$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(NODES)

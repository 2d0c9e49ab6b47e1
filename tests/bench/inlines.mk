# What the rows of inlines.py need: optimised programs with debug information.

OPTIMIZED := $(BUILD)/tests/bench/optimized
LARGE_PARTS := $(shell seq -f '$(OPTIMIZED)/part%g.o' 24)

bench: $(BUILD)/tests/programs/resolve $(OPTIMIZED)/large $(if $(call on_path,rustc),$(OPTIMIZED)/words) \
	$(if $(call on_path,micromamba),$(OPTIMIZED)/python/bin/python3)

$(LARGE_PARTS): $(OPTIMIZED)/part%.o: tests/bench/optimized/part.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(WARNINGS) -I. -O2 -g -DPART=$* -c $< -o $@

$(OPTIMIZED)/large: tests/bench/optimized/main.cpp $(LARGE_PARTS)
	$(CXX) -std=c++17 $(WARNINGS) -I. -O2 -g $^ -o $@

$(OPTIMIZED)/words: tests/bench/optimized/words.rs
	@mkdir -p $(@D)
	rustc --edition 2021 -D warnings -O -g $< -o $@

$(OPTIMIZED)/python/bin/python3:
	$(call conda,$(OPTIMIZED)/python,python=3.14)

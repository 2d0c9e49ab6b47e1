# What the rows of clocks.py need.

$(BUILD)/tests/bench/births: tests/bench/births.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(ALL_LDFLAGS) -o $@

bench: $(BUILD)/tests/bench/births $(BUILD)/tests/programs/spin

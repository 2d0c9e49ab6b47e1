$(BUILD)/tests/bench/allocate: tests/bench/allocate.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(ALL_LDFLAGS) -o $@

bench: $(BUILD)/tests/bench/allocate

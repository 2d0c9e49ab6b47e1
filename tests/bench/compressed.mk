# What the rows of compressed.py need.

bench: examples $(if $(NO_LTTNG),,$(BUILD)/tests/bench/shop_with_lttng)

$(BUILD)/tests/bench/shop_with_lttng: docs/examples/shop.c
	@mkdir -p $(@D)
	$(CC) -Itests/bench/shop_lttng $(ALL_CFLAGS) $< $(call libs,lttng-ust) -o $@

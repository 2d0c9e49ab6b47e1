# What the rows of cpython.py need.

bench: $(BUILD)/tests/bench/pauses.so $(if $(call on_path,micromamba),$(BUILD)/py-spy/bin/py-spy)

$(BUILD)/tests/bench/pauses.so: tests/bench/pauses.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared -fPIC $< -o $@

$(BUILD)/py-spy/bin/py-spy:
	$(call conda,$(BUILD)/py-spy,py-spy=0.4.2)

# What test_stacks.py samples is built as distributions build: no frame pointers, no sanitizer.

STACKS := $(BUILD)/tests/programs/stacks
AS_SHIPPED = $(CC) -std=gnu11 $(WARNINGS) $(INCLUDES) -O2 -fomit-frame-pointer -fno-builtin -MD -MP

test-build: $(addprefix $(STACKS)/,shapes through_a.so through_b.so spoil_bpf.so miss_forks.so \
	spoil_probe.so addresses)

$(BUILD)/tests/programs/waits: LDLIBS += $(call libs,liburing)

$(STACKS)/shapes: tests/programs/stacks/shapes.c
	@mkdir -p $(@D)
	$(AS_SHIPPED) $< -pthread -Wl,-rpath,'$$ORIGIN' -o $@

$(STACKS)/through_%.so: tests/programs/stacks/through.c
	@mkdir -p $(@D)
	$(AS_SHIPPED) -shared -fPIC -DNAME=through_$* -DLETTER="'$*'" $< -o $@

$(addprefix $(STACKS)/,spoil_bpf.so spoil_probe.so miss_forks.so): \
	$(STACKS)/%.so: tests/programs/stacks/%.c
	@mkdir -p $(@D)
	$(AS_SHIPPED) -shared -fPIC $< -o $@

$(STACKS)/addresses: $(STACKS)/addresses.o $(BUILD)/tests/internals.a
	$(CC) $^ $(ALL_LDFLAGS) -o $@

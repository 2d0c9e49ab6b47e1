# tests/programs/unprivileged.c without frame pointers: with each library, with none, and static.

UNPRIVILEGED := $(BUILD)/tests/programs/unprivileged
UNPRIVILEGED_FLAGS = $(filter-out $(SANITIZER),$(ALL_CFLAGS)) -O2 -fomit-frame-pointer

test-build: $(addprefix $(UNPRIVILEGED),-archive -plain -static)
interop-build: $(UNPRIVILEGED)-plain

$(UNPRIVILEGED): tests/programs/unprivileged.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(UNPRIVILEGED_FLAGS) $< $(USE_LIBRARY) -o $@

$(UNPRIVILEGED)-archive: tests/programs/unprivileged.c $(BUILD)/libringtrace.a
	@mkdir -p $(@D)
	$(CC) $(UNPRIVILEGED_FLAGS) $< $(BUILD)/libringtrace.a $(ALL_LDFLAGS) $(LIBRARY_LIBS) -o $@

$(UNPRIVILEGED)-plain $(UNPRIVILEGED)-static: tests/programs/unprivileged.c
	@mkdir -p $(@D)
	$(CC) $(UNPRIVILEGED_FLAGS) -DPLAIN $(if $(filter %-static,$@),-static -DSTATIC) $< -o $@

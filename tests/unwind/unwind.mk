# Programs that test the unwinder. Like a distribution's, they have no frame pointers.

UNWIND_BUILD := $(BUILD)/tests/unwind
UNWIND_CFLAGS = -std=gnu11 $(WARNINGS) $(INCLUDES) -pthread -MD -MP -O2 -g -fomit-frame-pointer \
	-fno-optimize-sibling-calls $(if $(filter aarch64%,$(MACHINE)),-mbranch-protection=standard)

test-build cross-programs: $(addprefix $(UNWIND_BUILD)/,compare emitter frame-24.so frame-88.so \
	frame-24-nameless.so frame-88-nameless.so debug-frame.so emitting.so)

$(UNWIND_BUILD)/%.o: tests/unwind/%.c
	@mkdir -p $(@D)
	$(CC) $(UNWIND_CFLAGS) -c $< -o $@

$(UNWIND_BUILD)/compare: $(UNWIND_BUILD)/compare.o $(UNWIND_BUILD)/shapes.o $(UNWINDER) $(BASE)
	$(CC) $^ $(ALL_LDFLAGS) -Wl,-z,lazy -o $@

$(UNWIND_BUILD)/emitter: $(UNWIND_BUILD)/emitter.o $(BUILD)/libringtrace.so
	$(CC) $< $(USE_LIBRARY) -o $@

$(UNWIND_BUILD)/emitting.so: tests/unwind/emitting.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(UNWIND_CFLAGS) -shared -fPIC $< $(USE_LIBRARY) -o $@

$(UNWIND_BUILD)/frame-%.so: tests/unwind/frame.c
	@mkdir -p $(@D)
	$(CC) $(UNWIND_CFLAGS) -shared -fPIC -DFRAME_SIZE=$(*:-nameless=) $< -o $@ \
		-Wl,--build-id=$(if $(filter %-nameless,$*),none,sha1)

# Its one import gives it a PLT.
NO_PLT_CFI := -Wl,--no-ld-generated-unwind-info
$(UNWIND_BUILD)/debug-frame.so: tests/unwind/frame.c
	@mkdir -p $(@D)
	$(CC) $(UNWIND_CFLAGS) -shared -fPIC -fno-asynchronous-unwind-tables -fno-unwind-tables -gz \
		-fstack-protector-all $< $(if $(filter x86%,$(MACHINE)),$(NO_PLT_CFI)) -o $@

$(BUILD)/tests/check: | $(UNWIND_BUILD)/debug-frame.so
interop-build: $(UNWIND_BUILD)/emitter

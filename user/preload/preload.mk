# What `record` preloads: libringtrace-preload.so for timers, and libringtrace-hooks.so for malloc
# and throws. They enter any program, so they are never sanitized and need only libc.

preloaded = $(patsubst $(BUILD)/%,$(BUILD)/preload/%,\
	$(call folders,$(1) user/base ring user/protocol/ipc user/unwind))

PRELOADS := $(BUILD)/libringtrace-preload.so $(BUILD)/libringtrace-hooks.so

all: $(PRELOADS)

$(BUILD)/preload/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(filter-out $(SANITIZER),$(ALL_CFLAGS)) -O2 -fPIC -fvisibility=hidden \
		-ffunction-sections -fdata-sections -fno-plt -c $< -o $@

$(BUILD)/libringtrace-preload.so: $(call preloaded,user/preload/timers user/profiler/timers)
$(BUILD)/libringtrace-hooks.so: $(call preloaded,user/preload/alloc user/library/alloc \
	user/protocol/records)

$(PRELOADS): user/preload/preload.mk
	$(CC) -shared $(filter %.o,$^) -Wl,-z,nodelete,-z,now,-z,defs \
		$(filter-out $(SANITIZER),$(ALL_LDFLAGS)) -o $@

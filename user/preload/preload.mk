# What `record` preloads: libringtrace-preload.so for timers, and libringtrace-hooks.so for malloc
# and throws. They enter any program, so they are never sanitized and need only libc.

preloaded = $(patsubst %.c,$(BUILD)/preload/%.o,$(wildcard $(1) user/ipc/handover.c \
	user/ipc/name.c user/unwind/*.c ring/*.c nettrace/buffer.c nettrace/table.c))

PRELOADS := $(BUILD)/libringtrace-preload.so $(BUILD)/libringtrace-hooks.so

all: $(PRELOADS)

$(BUILD)/preload/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(filter-out $(SANITIZER),$(ALL_CFLAGS)) -O2 -fPIC -fvisibility=hidden \
		-ffunction-sections -fdata-sections -fno-plt -c $< -o $@

$(BUILD)/libringtrace-preload.so: $(call preloaded,user/preload/preload.c \
	$(addprefix user/profiler/samplers/,timers.c timer_births.c signal_stack.c signal_waits.c))
$(BUILD)/libringtrace-hooks.so: $(call preloaded,user/records/schema.c \
	$(filter-out %/reported.c,$(wildcard user/interpose/*.c user/hooks/*.c)))

$(PRELOADS): user/preload/preload.mk
	$(CC) -shared $(filter %.o,$^) -Wl,-z,nodelete,-z,now,-z,defs,--gc-sections \
		$(filter-out $(SANITIZER),$(ALL_LDFLAGS)) -o $@

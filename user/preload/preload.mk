# libringtrace-preload.so. It enters any program, so it is never sanitized and needs only libc.

TIMER_RINGS := $(call objects,ring/*.c)
PRELOAD := $(patsubst %.c,$(BUILD)/preload/%.o,$(wildcard user/preload/*.c user/profiler/timers.c \
	user/session/handover.c user/ipc/name.c user/unwind/*.c ring/*.c nettrace/buffer.c \
	nettrace/table.c $(addprefix user/hooks/,alloc.c blocks.c pace.c) user/session/schema.c))

.PHONY: install-preload

all: $(BUILD)/libringtrace-preload.so
install: install-preload

$(BUILD)/libringtrace-profile.so: $(TIMER_RINGS)

$(BUILD)/preload/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(filter-out $(SANITIZER),$(ALL_CFLAGS)) -O2 -fPIC -fvisibility=hidden \
		-ffunction-sections -fdata-sections -fno-plt -c $< -o $@

$(BUILD)/libringtrace-preload.so: $(PRELOAD)
	$(CC) -shared $^ -Wl,-z,nodelete,-z,now,-z,defs,--gc-sections \
		$(filter-out $(SANITIZER),$(ALL_LDFLAGS)) -o $@

install-preload: all
	install -D -t "$(DESTDIR)$(LIBDIR)" -m 644 $(BUILD)/libringtrace-preload.so

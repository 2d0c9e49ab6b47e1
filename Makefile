# Targets: all (the default), install, uninstall, deb, examples, test, interop, bench, lint, cross, clean.

VERSION := $(shell sed -n 's/.*define RINGTRACE_VERSION "\(.*\)"/\1/p' user/include/ringtrace.h)
SONAME := libringtrace.so.0

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
# 0 leaves out the walk of unwind tables in the kernel; see docs/reference/stacks.md.
KERNEL_UNWIND ?= 1
CLANG ?= clang
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
PROTOC_C ?= protoc-c
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool || echo bpftool)

# SANITIZE=address,undefined builds everything with those; give it a BUILD of its own.
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
FEATURES := -DRT_KERNEL_UNWIND=$(KERNEL_UNWIND)
INCLUDES := -D_GNU_SOURCE $(FEATURES) -I. -Iuser/include -isystem $(BUILD)
ALL_CFLAGS = -std=gnu11 $(WARNINGS) $(INCLUDES) -pthread -fno-omit-frame-pointer -MD -MP \
	$(SANITIZER) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed,--gc-sections $(SANITIZER) $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
# Every binary links whole folders, and the linker drops what it does not use.
folders = $(call objects,$(1:%=%/*.c))
trees = $(call folders,$(shell find $(1) -type d))
libs = $(shell $(PKG_CONFIG) --libs $(1))
# For tests and benchmarks: a folder of packages. One at a time, as they share a cache.
conda = flock Makefile micromamba create --quiet --yes --prefix $(abspath $(1)) --override-channels \
	--channel conda-forge $(2)

BASE := $(call folders,user/base)
ENGINE := $(BASE) $(call trees,ring nettrace/write user/protocol user/session)
UNWINDER := $(call folders,user/unwind)
LIBRARY := $(ENGINE) $(UNWINDER) $(call trees,user/library)
PROFILER := $(call trees,user/profiler)
MESSAGES := $(patsubst %.proto,$(BUILD)/%.pb-c.o,$(wildcard user/*/*/*.proto))
# The recorder lists a scope's processes, and demangles the types of exceptions, as the profiler does.
CLI := $(ENGINE) $(MESSAGES) \
	$(call trees,nettrace/read user/trace user/tools user/profiler/scope user/profiler/symbols/demangle)
PRODUCT := $(sort $(LIBRARY) $(PROFILER) $(filter-out %/cli/main.o,$(CLI)))
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/bpf/%.skel.h,$(wildcard bpf/*.bpf.c))

LIBRARY_LIBS = $(call libs,liburing)
PROFILER_LIBS = $(call libs,libbpf libdw libelf liblzma libzstd zlib) -liberty
CLI_LIBS = $(LIBRARY_LIBS) $(call libs,gnutls libzstd zlib yajl libprotobuf-c libcurl libmicrohttpd ncursesw) \
	-liberty -lresolv -lunistring

PRODUCTS := $(addprefix $(BUILD)/,ringtrace libringtrace.so libringtrace.a libringtrace-profile.so)

.PHONY: all clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PRODUCTS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -c $< -o $@

# A lazy binding would be resolved inside a signal handler's first event, or on a small stack.
$(LIBRARY): ALL_CFLAGS += -fno-plt

# The hot path has no use for a frame, and needs the register.
$(BUILD)/user/library/events/emit.o: ALL_CFLAGS += -fomit-frame-pointer

$(BUILD)/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --c_out=$(BUILD) $<

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(CC) $(ALL_CFLAGS) -c $< -o $@

PACKERS := $(wildcard user/trace/export/pprof.c user/tools/upload/otlp*.c)
$(call objects,$(PACKERS)) $(PACKERS:%=tidy/%): | $(MESSAGES:.o=.c)

$(BUILD)/ringtrace: $(CLI)
	$(CC) $^ $(ALL_LDFLAGS) $(CLI_LIBS) -o $@

# The loader can run it, as the finisher. That is over before main(), for which any function will do.
$(BUILD)/$(SONAME): $(LIBRARY) user/library/ringtrace.map
	$(CC) -shared $(LIBRARY) $$($(CC) -print-file-name=Scrt1.o) -Wl,--defsym,main=ringtrace_version \
		-Wl,-soname,$(SONAME),-z,nodelete,-z,now \
		-Wl,--version-script,user/library/ringtrace.map $(ALL_LDFLAGS) $(LIBRARY_LIBS) -o $@

$(BUILD)/libringtrace.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# One object with our internal names made local, so that none can clash with the program's.
# The linker makes strong references of the weak ones to CPython in code that it drops.
$(BUILD)/libringtrace%a:
	$(CC) -r -nostdlib $^ -Wl,--gc-sections,--gc-keep-exported -o $(@:.a=.o)
	$(OBJCOPY) --localize-hidden --wildcard --weaken-symbol='*Py*' $(@:.a=.o)
	$(AR) rcs $@ $(@:.a=.o)

$(BUILD)/libringtrace.a: $(LIBRARY)

$(BUILD)/libringtrace-profile.so: $(PROFILER) $(UNWINDER) $(BASE) $(call folders,ring)
	$(CC) -shared $^ -Wl,-z,nodelete,-z,now,--exclude-libs,ALL $(ALL_LDFLAGS) $(PROFILER_LIBS) -o $@

$(PROFILER): | $(SKELETONS)

# A change of KERNEL_UNWIND must not leave the old choice in the build.
CHOICE := $(BUILD)/kernel-unwind.$(KERNEL_UNWIND)
$(PROFILER) $(SKELETONS:.skel.h=.bpf.o): $(CHOICE)
$(CHOICE): FORCE
	@[ -e $@ ] || { mkdir -p $(@D) && rm -f $(basename $@).* && touch $@; }

MACHINE := $(shell $(CC) -dumpmachine)
BPF_CFLAGS = -target bpf -O2 -g $(WARNINGS) $(FEATURES) -I. -idirafter /usr/include/$(MACHINE) \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(MACHINE)),arm64,x86)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.full
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

clean:
	rm -rf $(BUILD)

include $(wildcard user/*/*.mk user/*/*/*.mk packaging/*.mk tests/*/*.mk)
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)

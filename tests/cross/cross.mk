# `make cross`: builds for aarch64, and runs under qemu-user what can run there. Debian only.

CROSS := aarch64-linux-gnu
SYSROOT := $(abspath $(BUILD))/arm64-sysroot
CROSS_LIBS := $(SYSROOT)/usr/lib/$(CROSS)
CROSS_PACKAGES := libc6-dev libbpf-dev libdebuginfod-dev libdw-dev libelf-dev liburing-dev \
	libgnutls28-dev libiberty-dev liblzma-dev libzstd-dev libprotobuf-c-dev libcurl4-openssl-dev \
	libmicrohttpd-dev libncurses-dev libunistring-dev libyajl-dev check sqlite3

.PHONY: cross cross-build cross-programs

cross: all cross-build
	BUILD=$(abspath $(BUILD)) $(PYTHON) tests/support/run.py tests/cross $(T)

cross-build: $(BUILD)/arm64-sysroot/.unpacked
	PKG_CONFIG_LIBDIR=$(CROSS_LIBS)/pkgconfig PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
		$(MAKE) BUILD=$(BUILD)/arm64 WERROR=1 CFLAGS=-O1 CC='$(CROSS)-gcc --sysroot=$(SYSROOT)' \
		AR=$(CROSS)-ar OBJCOPY=$(CROSS)-objcopy CLANG='$(CLANG) --sysroot=$(SYSROOT) \
		-idirafter $(SYSROOT)/usr/include/$(CROSS)' cross-programs

cross-programs: all examples $(BUILD)/tests/check \
	$(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

$(BUILD)/arm64-sysroot/.unpacked: tests/cross/sysroot.sh tests/cross/cross.mk
	tests/cross/sysroot.sh $(@D) $(CROSS_PACKAGES)
	touch $@

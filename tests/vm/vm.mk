# Debian 12's own kernels under qemu, from x86-64 Debian; see docs/reference/checks.md.

.PHONY: vm vm-arm64 vm-e2e

vm: all $(BUILD)/vm/initrd $(addprefix $(BUILD)/tests/,programs/flood programs/spin programs/waits \
	unwind/emitter)
	BUILD=$(abspath $(BUILD)) $(PYTHON) tests/support/run.py tests/vm Amd64

vm-arm64: all cross-build $(BUILD)/arm64/vm/initrd
	BUILD=$(abspath $(BUILD)) $(PYTHON) tests/support/run.py tests/vm Arm64

vm-e2e: test-build $(BUILD)/vm/initrd
	BUILD=$(abspath $(BUILD)) tests/vm/boot.sh amd64 "echo 2 >/proc/sys/kernel/perf_event_paranoid; \
		BUILD=$(abspath $(BUILD)) JOBS=1 SLOWER=4 \
		KERNEL_UNWIND=$(KERNEL_UNWIND) LACKS=perfview python3 tests/support/run.py tests/e2e $(T)"

cross-programs: $(BUILD)/tests/programs/plugins/requests

$(BUILD)/vm/initrd: tests/vm/image.sh tests/vm/init
	tests/vm/image.sh $(@D) amd64

$(BUILD)/arm64/vm/initrd: tests/vm/image.sh tests/vm/init | $(BUILD)/arm64-sysroot/.unpacked
	APT_CONFIG=$(SYSROOT)/apt/config tests/vm/image.sh $(@D) arm64

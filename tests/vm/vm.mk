# `make vm`: boots Debian 12's own kernel under qemu, and records there. x86-64 Debian only.

.PHONY: vm

vm: all $(BUILD)/vm/initrd $(addprefix $(BUILD)/tests/programs/,flood hot)
	BUILD=$(abspath $(BUILD)) $(PYTHON) tests/run.py tests/vm $(T)

$(BUILD)/vm/initrd: tests/vm/image.sh tests/vm/init
	tests/vm/image.sh $(@D)

# The end-to-end tests with less privilege than root has; see docs/hosts.md.

HOSTS := test-as-user test-as-bpf test-as-docker

.PHONY: hosts $(HOSTS)

test-as-user: LACKS := CAP_|root
test-as-bpf: LACKS := CAP_SYS_ADMIN|CAP_SETUID|CAP_SYSLOG|root
test-as-docker: LACKS := CAP_SYS_ADMIN|CAP_BPF|CAP_PERFMON|CAP_SYSLOG|perf events

test-as-docker: $(BUILD)/tests/hosts/docker

$(HOSTS): test-as-%: test-build
	BUILD=$(abspath $(BUILD)) KERNEL_UNWIND=$(KERNEL_UNWIND) LACKS='$(LACKS)' \
		tests/hosts/as.sh $* python3 tests/run.py tests/e2e $(T)

$(BUILD)/tests/hosts/docker: tests/hosts/docker.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(INCLUDES) $(CFLAGS) $< $(call libs,libseccomp) -o $@

# The end-to-end tests with less privilege than root has; see docs/reference/checks.md.

HOSTS := test-as-user test-as-bpf test-as-docker

.PHONY: hosts $(HOSTS)

# The only reasons for which a test may skip there. A plain clone also lacks perfview's traces.
test-as-user: LACKS := CAP_|root
test-as-bpf: LACKS := CAP_SYS_ADMIN|CAP_SETUID|CAP_SYSLOG|root
test-as-docker: LACKS := CAP_SYS_ADMIN|CAP_BPF|CAP_PERFMON|CAP_SYSLOG|perf events|userfaultfd

test-as-docker: $(BUILD)/tests/hosts/docker

$(HOSTS): test-as-%: test-build
	BUILD=$(abspath $(BUILD)) KERNEL_UNWIND=$(KERNEL_UNWIND) LACKS='$(LACKS)|perfview' \
		tests/hosts/as.sh $* python3 tests/support/run.py tests/e2e $(T)

# A few tests on each: the library's own file, a client, the recorder, the hooks and each sampler.
hosts: T := test_a_lone_event test_every_version_of_collect EventStacks.test_under_the_recorder \
	test_it_inherits_as_if test_threads_forks_and_execs test_doctor_names_the_method \
	test_errno_and_blocking_calls Life.test_from_start_to_exit
hosts: $(HOSTS)

$(BUILD)/tests/hosts/docker: tests/hosts/docker.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(INCLUDES) $(CFLAGS) $< $(call libs,libseccomp) -o $@

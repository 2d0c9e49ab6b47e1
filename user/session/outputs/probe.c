// SPDX-License-Identifier: MIT
#include "user/session/outputs/probe.h"

#include <errno.h>

#include "ring/append.h"
#include "ring/clock.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/queue.h"

static bool disabled(enum rt_fast_path path)
{
	int paths = rt_disabled();

	return paths > 0 && paths & path;
}

const char *rt_why_no_rseq(void)
{
	if (disabled(RT_RSEQ))
		return "RINGTRACE_DISABLE names rseq";
	if (!__rseq_size)
		return "glibc has not registered rseq; remove glibc.pthread.rseq=0 from GLIBC_TUNABLES, or allow the rseq system call";
	return ring_rseq_prepare() ? "membarrier is refused; allow that system call" : NULL;
}

const char *rt_why_no_counter(void)
{
	if (disabled(RT_TSC))
		return "RINGTRACE_DISABLE names tsc";
	return ring_counter_trusted() ? NULL
				      : "the kernel's clock source is not " RING_COUNTER_NAME
					"; see /sys/devices/system/clocksource/clocksource0";
}

const char *rt_try_io_uring(struct io_uring *ring)
{
	int err;

	if (disabled(RT_IO_URING))
		return "RINGTRACE_DISABLE names io_uring";
	err = rt_queue_setup_ring(ring);
	if (err == -EPERM || err == -EACCES)
		return "io_uring is refused; allow it in the seccomp profile (Docker's default does not) and in kernel.io_uring_disabled";
	if (err == -ENOMEM)
		return "io_uring has no memory; raise the locked-memory limit (ulimit -l)";
	return err ? "io_uring is not available; it needs Linux 6.1 with CONFIG_IO_URING" : NULL;
}

const char *rt_why_no_io_uring(void)
{
	struct io_uring ring;
	const char *why = rt_try_io_uring(&ring);

	if (!why)
		io_uring_queue_exit(&ring);
	return why;
}

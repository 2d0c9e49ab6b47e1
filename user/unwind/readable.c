// SPDX-License-Identifier: MIT
/*
 * Only a thread's own stack lives as long as the thread does, so only that is remembered. It is
 * the readable pages from a known top down; a guard page or a gap lies below it.
 */
#include "user/unwind/readable.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_GROWTH (16 << 20) /* between two looks; further down is taken for another stack */

/* A signal handler may see any mix of old and new values, and each mix is true. */
static __thread volatile struct {
	uint64_t top, low; /* 0 until they are known */
	uint64_t hole;	   /* an unreadable page below the stack */
} stack __attribute__((tls_model("initial-exec")));

static uint64_t page_of(uint64_t address)
{
	return address & -(uint64_t)RT_PROBED_SIZE;
}

/* The kernel reads the mask before it refuses the operation, and every sandbox allows this call. */
bool rt_readable(uint64_t address)
{
	int saved_errno = errno;
	bool readable =
		syscall(SYS_rt_sigprocmask, -1, page_of(address), NULL, 8) && errno == EINVAL;

	errno = saved_errno;
	return readable;
}

/* The kernel puts its random bytes above the first stack, and glibc its TLS above the others. */
static uint64_t find_top(void)
{
	uint64_t above = gettid() == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)&stack;

	return page_of(above) + RT_PROBED_SIZE;
}

static void grow(uint64_t sp)
{
	uint64_t low;

	if (!stack.top)
		stack.top = find_top();
	low = stack.low ?: stack.top;
	if (low - sp > MAX_GROWTH)
		return;
	for (uint64_t page = page_of(sp); page < low; page += RT_PROBED_SIZE) {
		if (!rt_readable(page)) {
			stack.hole = page + RT_PROBED_SIZE;
			return;
		}
	}
	stack.low = page_of(sp);
}

struct rt_range rt_own_stack(uint64_t sp)
{
	uint64_t low = stack.low;

	if ((!low || sp < low) && sp >= stack.hole) {
		grow(sp);
		low = stack.low;
	}
	return (struct rt_range){ low, low ? stack.top - low : 0 };
}

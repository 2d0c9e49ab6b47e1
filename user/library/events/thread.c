// SPDX-License-Identifier: MIT
#include "user/library/events/thread.h"

#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/clock.h"

/* So aligned, a span that is off takes a fifth less. On aarch64 dlopen() might refuse it. */
#ifdef __x86_64__
__attribute__((aligned(64)))
#endif
__thread struct rt_thread_state rt_self __attribute__((tls_model("initial-exec")));

void rt_thread_identify(void)
{
	rt_self.magic = RT_ACTIVITY_MAGIC;
	rt_self.tag = ring_tag(gettid(), 0);
}

static void forget_thread(void)
{
	rt_self.tag = rt_self.random = 0;
}

/* A child would repeat its parent's ids, even if the parent never has a session. */
static __attribute__((constructor(101))) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_thread);
}

void rt_thread_seed(void)
{
	RT_KEEP_ERRNO;
	uint64_t seed = 0;

	rt_thread_identify();
	/* libc's wrapper is a cancellation point. */
	syscall(SYS_getrandom, &seed, sizeof(seed), GRND_INSECURE);
	rt_self.random = seed ^ rt_now() ^ rt_self.tag;
}

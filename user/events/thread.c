// SPDX-License-Identifier: MIT
#include "user/events/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/events/emit.h"

__thread struct rt_thread_state rt_self __attribute__((tls_model("initial-exec")));

void rt_thread_identify(void)
{
	rt_self.magic = RT_ACTIVITY_MAGIC;
	rt_self.tag = ring_tag(gettid(), 0);
}

void rt_emit_forget_thread(void)
{
	rt_self.plain_tag = rt_self.tag = rt_self.random = 0;
}

/* A child would repeat its parent's ids, even if neither ever has a session. */
static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, rt_emit_forget_thread);
}

void rt_thread_seed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;
	uint64_t seed = 0;

	pthread_once(&once, watch_forks);
	rt_thread_identify();
	/* libc's wrapper is a cancellation point. */
	syscall(SYS_getrandom, &seed, sizeof(seed), GRND_INSECURE);
	rt_self.random = seed ^ ring_now() ^ rt_self.tag;
	errno = saved_errno;
}

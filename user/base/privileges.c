// SPDX-License-Identifier: MIT
#include "user/base/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/unloading.h"

/*
 * glibc has every thread repeat a setuid() or setgroups() in the handler of this signal, and aborts
 * the program unless all get the same result.
 */
#define SIGSETXID 33
#define SET_ID (1ull << CAP_SETUID | 1ull << CAP_SETGID)

struct kernel_sigaction {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static bool enabled, wrapped;
static struct kernel_sigaction glibc;

static __thread struct {
	bool known, powerless, suspended;
	uint64_t natural;	  /* what would be in effect if we changed nothing */
	uint64_t no_set_id_since; /* when it first saw that the program cannot change its ids */
	uint32_t *bell;
} self __attribute__((tls_model("initial-exec")));

struct rt_capabilities rt_capabilities_of(pid_t tid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, tid };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);
	return (struct rt_capabilities){
		(uint64_t)data[1].effective << 32 | data[0].effective,
		(uint64_t)data[1].permitted << 32 | data[0].permitted,
		(uint64_t)data[1].inheritable << 32 | data[0].inheritable,
	};
}

int rt_capabilities_set(struct rt_capabilities wanted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[2] = {
		{ wanted.effective, wanted.permitted, wanted.inheritable },
		{ wanted.effective >> 32, wanted.permitted >> 32, wanted.inheritable >> 32 },
	};

	return syscall(SYS_capset, &header, data) ? -errno : 0;
}

static void put_in_effect(uint64_t effective)
{
	struct rt_capabilities ours = rt_capabilities_of(0);

	ours.effective = effective & ours.permitted;
	rt_capabilities_set(ours);
}

/* Gives one of our threads, for that one call, what it would have had. */
static void repeat_set_id(int number, siginfo_t *info, void *context)
{
	bool ours = self.known && !self.powerless;
	RT_KEEP_ERRNO;

	if (ours)
		put_in_effect(self.natural | rt_capabilities_of(getpid()).effective);
	glibc.handler(number, info, context);
	if (ours) {
		self.natural = rt_capabilities_of(0).effective;
		put_in_effect(
			self.suspended ? 0 : self.natural & rt_capabilities_of(getpid()).effective);
	}
	if (self.bell)
		rt_bell_ring(self.bell);
}

/* glibc has installed its handler by the time that there is a second thread. */
static void wrap_handler(void)
{
	struct kernel_sigaction ours;

	if (rt_can_be_unloaded() ||
	    syscall(SYS_rt_sigaction, SIGSETXID, NULL, &glibc, sizeof(glibc.mask)) ||
	    !(glibc.flags & SA_SIGINFO))
		return;
	ours = glibc;
	ours.handler = repeat_set_id;
	wrapped = !syscall(SYS_rt_sigaction, SIGSETXID, &ours, NULL, sizeof(ours.mask));
}

/* False if this thread has nothing to give up. */
static bool has_privileges(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rt_capabilities ours;

	if (!rt_atomic_load(&enabled, RELAXED))
		return false;
	if (self.known)
		return !self.powerless;
	ours = rt_capabilities_of(0);
	self.powerless = !ours.permitted;
	self.natural = ours.effective;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self.known = true;
	if (ours.permitted)
		pthread_once(&once, wrap_handler);
	return ours.permitted;
}

/* Without our handler, the two that glibc's needs must stay in effect. */
static uint64_t kept_for_glibc(struct rt_capabilities ours)
{
	return wrapped ? 0 : ours.effective & SET_ID;
}

void rt_privileges_enable(void)
{
	rt_atomic_store(&enabled, true, RELAXED);
}

void rt_privileges_watch(uint32_t *bell)
{
	RT_KEEP_ERRNO;

	self.bell = has_privileges() ? bell : NULL;
}

void rt_privileges_suspend(void)
{
	RT_KEEP_ERRNO;

	self.suspended = true;
	if (has_privileges())
		put_in_effect(kept_for_glibc(rt_capabilities_of(0)));
}

/* The program may be in the midst of a setuid() that this thread has yet to repeat. */
static uint64_t still_permitted(uint64_t theirs)
{
	uint64_t now = rt_now();

	if ((theirs & SET_ID) == SET_ID)
		return theirs;
	self.no_set_id_since = self.no_set_id_since ?: now;
	return now - self.no_set_id_since < RT_SECOND ? theirs | SET_ID : theirs;
}

void rt_privileges_follow(void)
{
	RT_KEEP_ERRNO;

	self.suspended = false;
	if (has_privileges()) {
		struct rt_capabilities ours = rt_capabilities_of(0);
		struct rt_capabilities theirs = rt_capabilities_of(getpid());

		ours.permitted &= still_permitted(theirs.permitted);
		ours.inheritable &= theirs.inheritable;
		ours.effective = (theirs.effective | kept_for_glibc(ours)) & ours.permitted;
		self.powerless = !rt_capabilities_set(ours) && !ours.permitted;
	}
}

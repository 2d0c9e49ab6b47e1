// SPDX-License-Identifier: MIT
/* A runtime with an allocator and exceptions of its own. */
#include <assert.h>
#include <errno.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_FRAME static __attribute__((noinline, used))

/* Under ASan, a child's threads start on stacks that its parent's threads left poisoned. */
#ifdef __SANITIZE_ADDRESS__
#define FORKS 0
#else
#define FORKS 1
#endif

RINGTRACE_PROVIDER(runtime, "Test-Runtime");
RINGTRACE_SPAN(runtime, request, 1, RINGTRACE_INFO, 0);

static char arena[1 << 20];
static void *volatile last;

OWN_FRAME void make(size_t offset, size_t size, const char *type)
{
	errno = EDOM;
	ringtrace_allocated(arena + offset, size, type);
	assert(errno == EDOM);
}

OWN_FRAME void fail(void)
{
	ringtrace_thrown("KeyError", "no such key: Zoë");
	ringtrace_rethrown("KeyError", NULL);
	ringtrace_caught(NULL, NULL);
	last = NULL;
}

OWN_FRAME void use_malloc(void)
{
	ringtrace_scope(runtime, request);

	last = malloc(5005);
}

int main(void)
{
	int status = 0;

	make(0, 100, "BeforeInit");
	ringtrace_init(NULL);
	make(1000, 1000, "Node");
	make(2000, 1000, "Node");
	make(3000, 3000, NULL);
	for (size_t i = 0; i < 10; i++)
		make(10000 + 500 * i, 500, "Scratch");
	ringtrace_freed(arena + 2000);
	ringtrace_freed(arena + 2000);
	ringtrace_freed(NULL);
	ringtrace_allocated(NULL, 1000, "Failed");
	ringtrace_freed_range(arena + 10000, 4500);
	fail();
	if (FORKS && !fork()) {
		ringtrace_freed(arena + 1000);
		make(20000, 700, "Child");
		exit(0);
	}
	wait(&status);
	use_malloc();
	return status;
}

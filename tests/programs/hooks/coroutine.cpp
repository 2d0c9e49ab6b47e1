// SPDX-License-Identifier: MIT
/*
 * coroutine allocate|emit|throw|fork|nest [inner]: works 200 frames deep on a painted stack, and
 * prints how many bytes below the deepest frame were written to. An inner stack lies within the
 * thread's.
 */
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ringtrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define OWN_FRAME extern "C" __attribute__((noinline, no_sanitize("address", "undefined")))
#define STACK_SIZE (128 << 10)
#define PAINT 0x5a

RINGTRACE_PROVIDER(small, "Small");
RINGTRACE_EVENT(small, step, 1, RINGTRACE_INFO | RINGTRACE_STACK, 0x1, (u32, nested));

static void (*work)();
static void *volatile last;
static char *deepest;
static volatile sig_atomic_t signals;

OWN_FRAME void allocate()
{
	free(last = malloc(1000));
	last = nullptr;
}

OWN_FRAME void emit()
{
	ringtrace_emit(small, step, 0);
	last = nullptr;
}

OWN_FRAME void throw_and_catch()
{
	try {
		throw 1;
	} catch (int) {
	}
}

OWN_FRAME void go_on_as_child()
{
	if (fork() && wait(nullptr) > 0)
		_exit(0);
}

OWN_FRAME void handler(int)
{
	ringtrace_emit(small, step, 1);
	signals = signals + 1;
}

/* Handlers on an alternate stack interrupt the emits, and each other. */
OWN_FRAME void nest()
{
	static char alternate[STACK_SIZE];
	stack_t stack = { alternate, 0, sizeof(alternate) };
	struct sigaction action = {};
	itimerval often = { { 0, 500 }, { 0, 500 } }, never = {};

	action.sa_handler = handler;
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGALRM, &action, nullptr);
	sigaction(SIGPROF, &action, nullptr);
	setitimer(ITIMER_REAL, &often, nullptr);
	setitimer(ITIMER_PROF, &often, nullptr);
	for (int i = 0; i < 1000 || signals < 10; i++)
		emit();
	setitimer(ITIMER_REAL, &never, nullptr);
	setitimer(ITIMER_PROF, &never, nullptr);
}

OWN_FRAME void descend(int depth)
{
	deepest = static_cast<char *>(__builtin_frame_address(0));
	depth ? descend(depth - 1) : work();
	last = nullptr;
}

OWN_FRAME void coroutine()
{
	descend(199);
	last = nullptr;
}

int main(int argc, char **argv)
{
	static const char initials[] = "aetfn";
	static void (*const works[])() = { allocate, emit, throw_and_catch, go_on_as_child, nest };
	static char outer[STACK_SIZE];
	char inner[STACK_SIZE], *stack = argc > 2 ? inner : outer, *written = stack;
	ucontext_t here, there;

	work = works[strchr(initials, *argv[1]) - initials];
	if (work == emit || work == nest)
		ringtrace_init(nullptr);
	memset(stack, PAINT, STACK_SIZE);
	getcontext(&there);
	there.uc_stack = { stack, 0, STACK_SIZE };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
	while (*written == PAINT)
		written++;
	printf("%td\n", deepest - written);
}

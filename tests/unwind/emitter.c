// SPDX-License-Identifier: MIT
/* Emits events from known stacks: emitter SCENE [ARGUMENT]. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, visibility("default")))

RINGTRACE_PROVIDER(test, "Stacks");
RINGTRACE_EVENT(test, plain, 1, RINGTRACE_INFO, 0x1, (u32, n));
RINGTRACE_EVENT(test, number, 2, RINGTRACE_INFO | RINGTRACE_STACK, 0x2, (u32, n));
RINGTRACE_EVENT(test, text, 3, RINGTRACE_INFO | RINGTRACE_STACK, 0x2, (str, words), (u8, n));
RINGTRACE_EVENT(test, blob, 4, RINGTRACE_INFO | RINGTRACE_STACK, 0x2, (bytes, first),
		(bytes, second));

static const char *argument;

FRAME int compare(const void *a, const void *b)
{
	static int calls; /* a sanitizer adds some */

	if (!calls++)
		ringtrace_emit(test, text, "Zoë", 7);
	return (a > b) - (a < b);
}

FRAME void inner(void)
{
	for (unsigned n = 0; n < 3; n++)
		ringtrace_emit(test, number, n);
	ringtrace_emit(test, plain, 3);
}

FRAME void outer(void)
{
	int pair[2] = { 0 };

	errno = EDOM;
	inner();
	if (errno != EDOM)
		abort();
	qsort(pair, 2, sizeof(*pair), compare);
}

FRAME void descend(long levels, void (*then)(void))
{
	if (levels > 1)
		descend(levels - 1, then);
	else
		then();
}

FRAME void bottom(void)
{
	ringtrace_emit(test, number, 0);
}

FRAME void deep(void)
{
	descend(strtol(argument, NULL, 10), bottom);
}

FRAME void largest_payload(void)
{
	static char data[RINGTRACE_MAX_PAYLOAD / 2 - 2];

	memset(data, 0x5a, sizeof(data));
	ringtrace_emit(test, blob, data, sizeof(data), data, sizeof(data));
}

FRAME void large(void)
{
	descend(strtol(argument, NULL, 10), largest_payload);
}

FRAME void handler(int number)
{
	ringtrace_emit(test, number, number);
}

FRAME void interrupted(void)
{
	raise(SIGUSR1);
}

/* The handler has ARGUMENT bytes beyond the kernel's frame, and then a guard page. */
FRAME void signalled(void)
{
	size_t page = getpagesize(), size = strtol(argument, NULL, 10) + sysconf(_SC_MINSIGSTKSZ);
	char *guard =
		mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mprotect(guard, page, PROT_NONE) ||
	    sigaltstack(&(stack_t){ .ss_sp = guard + page, .ss_size = size }, NULL) ||
	    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		      NULL))
		abort();
	descend(200, interrupted);
}

FRAME void *thread_main(void *unused)
{
	bottom();
	return unused;
}

FRAME void threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FRAME void forked(void)
{
	if (!fork()) {
		bottom();
		_exit(-ringtrace_shutdown());
	}
	wait(NULL);
}

FRAME void plugged(void)
{
	void (*work)(void) = dlsym(dlopen(argument, RTLD_NOW), "plugin_work");

	work();
}

FRAME void unplugged(void)
{
	void *plugin = dlopen(argument, RTLD_NOW);

	((void (*)(void))dlsym(plugin, "plugin_work"))();
	dlclose(plugin);
}

FRAME void left(uint32_t n, unsigned levels);
FRAME void right(uint32_t n, unsigned levels);

/* The stack spells out the bits of @n, from the highest at its leaf. */
#define SPELL(name)                                                      \
	FRAME void name(uint32_t n, unsigned levels)                     \
	{                                                                \
		__asm__ volatile("# " #name);                            \
		if (levels == 16)                                        \
			ringtrace_emit(test, number, n);                 \
		else                                                     \
			(n >> levels & 1 ? right : left)(n, levels + 1); \
	}
SPELL(left)
SPELL(right)

FRAME void *spell_all(void *unused)
{
	for (uint32_t n = 0; n < 5000; n++)
		left(n * 13, 0);
	return unused;
}

/* Handlers emit too, from the middle of other emits. */
FRAME void spelled(void)
{
	pthread_t thread;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
		  NULL);
	ualarm(200, 200);
	pthread_create(&thread, NULL, spell_all, NULL);
	spell_all(NULL);
	pthread_join(thread, NULL);
	ualarm(0, 0);
}

/* A second session, which wants the opposite of each declaration. */
FRAME void twice(void)
{
	struct ringtrace_options options = {
		.size = sizeof(options),
		.output = argument,
		.providers = "Stacks:1:5:stacks=1,Stacks:2:5:stacks=0",
	};

	if (ringtrace_session_start(&options, NULL))
		abort();
	inner();
}

static void print(void *context, int level, const char *message)
{
	if (level <= RINGTRACE_WARNING)
		fprintf(context, "%s\n", message);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "outer", outer },	    { "deep", deep },	      { "large", large },
		{ "signalled", signalled }, { "threaded", threaded }, { "forked", forked },
		{ "plugged", plugged },	    { "twice", twice },	      { "unplugged", unplugged },
		{ "spelled", spelled },
	};

	argument = argv[argc - 1];
	ringtrace_set_log(print, stderr);
	if (ringtrace_init(NULL))
		return 1;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].play();
	return 0;
}

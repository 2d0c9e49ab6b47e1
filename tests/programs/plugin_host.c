// SPDX-License-Identifier: MIT
/*
 * plugin_host PLUGIN ROUNDS: knows nothing of the library. Each round loads the plugin, has a new
 * thread emit its first event from a handler that interrupts malloc(), and unloads it. With
 * OWN_RSEQ=before or after, it registers an rseq area of its own around the first load.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <unistd.h>

static void (*emit)(uint32_t);
static uint32_t round_number;

#ifndef __SANITIZE_ADDRESS__
static __thread volatile bool interrupt_malloc, in_malloc;

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	if (in_malloc)
		_exit(3);
	in_malloc = interrupt_malloc;
	if (in_malloc)
		raise(SIGUSR1);
	in_malloc = false;
	return __libc_malloc(size);
}

static void allocate_interrupted(void)
{
	void *volatile memory;

	interrupt_malloc = true;
	memory = malloc(1);
	interrupt_malloc = false;
	free(memory);
}
#else
/* The sanitizer has malloc() for itself. */
static void allocate_interrupted(void)
{
	raise(SIGUSR1);
}
#endif

static void on_signal(int signal)
{
	errno = signal;
	emit(round_number);
	if (errno != signal)
		_exit(4);
}

static void *new_thread(void *unused)
{
	allocate_interrupted();
	return unused;
}

static void own_rseq(const char *when)
{
	static __thread struct rseq area;

	if (!round_number && !strcmp(getenv("OWN_RSEQ") ?: "", when) &&
	    syscall(SYS_rseq, &area, sizeof(area), 0, RSEQ_SIG))
		err(1, "rseq");
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	for (; argc == 3 && round_number < strtoul(argv[2], NULL, 10); round_number++) {
		pthread_t thread;
		void *plugin;

		own_rseq("before");
		plugin = dlopen(argv[1], RTLD_LAZY);
		if (!plugin || ((int (*)(void))dlsym(plugin, "plugin_init"))())
			errx(1, "cannot start: %s", dlerror());
		emit = dlsym(plugin, "plugin_emit");
		pthread_create(&thread, NULL, new_thread, NULL);
		pthread_join(thread, NULL);
		emit(round_number);
		own_rseq("after");
		dlclose(plugin);
		if (dlopen(argv[1], RTLD_LAZY | RTLD_NOLOAD))
			errx(1, "the plugin is still loaded");
		/* A preemption and a fork: neither may reach into what was unloaded. */
		usleep(1000);
#ifndef __SANITIZE_ADDRESS__ /* see forks_beside_a_flusher() in harness.py */
		if (!fork())
			_exit(0);
#endif
	}
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * A host that confines itself after ringtrace_init(). Each argument is a step, and one that fails
 * ends it with status 1. The log goes to standard error.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <ringtrace.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/expect.h"

#define NOBODY 65534

RINGTRACE_PROVIDER(confined, "Confined");
RINGTRACE_EVENT(confined, step, 1, RINGTRACE_INFO, 1, (u32, thread), (u64, n));
RINGTRACE_EVENT(confined, state, 2, RINGTRACE_INFO, 1, (u32, unused));

static void on_request(void *context, const struct ringtrace_request *request)
{
	(void)context;
	if (request->command == RINGTRACE_COMMAND_CAPTURE_STATE)
		ringtrace_emit(confined, state, 0);
}

RINGTRACE_CALLBACK(confined, on_request, NULL);

static void print_log(void *context, int level, const char *message)
{
	(void)context;
	(void)level;
	fprintf(stderr, "%s\n", message);
}

static void steps(long count)
{
	static uint64_t n;

	while (count--)
		ringtrace_emit(confined, step, 0, ++n);
}

/* The parent ends as its child does. */
static void become_child(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		return;
	EXPECT(waitpid(child, &status, 0), child);
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
}

static void run_brief_child(void)
{
	pid_t child = fork();

	if (!child) {
		steps(1);
		_exit(0);
	}
	EXPECT(waitpid(child, NULL, 0), child);
}

static void set_capabilities(uint32_t effective, uint32_t permitted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[2];

	EXPECT(syscall(SYS_capget, &header, data), 0);
	for (int half = 0; half < 2; half++) {
		data[half].permitted &= permitted;
		data[half].effective = data[half].permitted & effective;
	}
	EXPECT(syscall(SYS_capset, &header, data), 0);
}

static void *become_nobody(void *unused)
{
	EXPECT(setgroups(0, NULL), 0);
	EXPECT(setgid(NOBODY), 0);
	EXPECT(setuid(NOBODY), 0);
	return unused;
}

static void on_thread(void *(*run)(void *), bool wait)
{
	pthread_t thread;

	EXPECT(pthread_create(&thread, NULL, run, NULL), 0);
	if (wait)
		pthread_join(thread, NULL);
}

static void *stay(void *unused)
{
	pause();
	return unused;
}

static void switch_ids(long times)
{
	while (times--) {
		EXPECT(seteuid(NOBODY), 0);
		EXPECT(setgid(1), -1);
		steps(1);
		usleep(times % 50 ? 0 : 2000);
		EXPECT(seteuid(0), 0);
	}
}

static void enter(const char *path)
{
	int fd = open(path, O_RDONLY);

	errno = EDOM;
	EXPECT(setns(fd, 0), 0);
	EXPECT(errno, EDOM);
	close(fd);
}

static void on_sigchld(int number)
{
	_exit(number);
}

static void take(const char *name, const char *text)
{
	long value = strtol(text, NULL, 0);

	if (!strcmp(name, "init"))
		EXPECT(ringtrace_init(NULL), 0);
	else if (!strcmp(name, "shutdown"))
		EXPECT(ringtrace_shutdown(), 0);
	else if (!strcmp(name, "steps"))
		steps(value);
	else if (!strcmp(name, "flush"))
		EXPECT(ringtrace_flush(), 0);
	else if (!strcmp(name, "child"))
		become_child();
	else if (!strcmp(name, "brief-child"))
		run_brief_child();
	else if (!strcmp(name, "daemon"))
		EXPECT(daemon(1, 1), 0);
	else if (!strcmp(name, "thread"))
		on_thread(stay, false);
	else if (!strcmp(name, "unshare"))
		EXPECT(unshare((int)value), 0);
	else if (!strcmp(name, "no-unshare"))
		EXPECT(unshare((int)value) ? errno : 0, EINVAL);
	else if (!strcmp(name, "setns"))
		enter(text);
	else if (!strcmp(name, "drop"))
		set_capabilities(0, 0);
	else if (!strcmp(name, "effective"))
		set_capabilities((uint32_t)value, ~0u);
	else if (!strcmp(name, "nobody"))
		value ? on_thread(become_nobody, true) : (void)become_nobody(NULL);
	else if (!strcmp(name, "switch"))
		switch_ids(value);
	else if (!strcmp(name, "spoil-environment")) /* whoever reads it now faults */
		environ = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	else if (!strcmp(name, "reaper"))
		EXPECT(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	else if (!strcmp(name, "no-sigchld"))
		signal(SIGCHLD, on_sigchld);
	else if (!strcmp(name, "childless"))
		EXPECT(waitpid(-1, NULL, WNOHANG | __WALL) < 0 ? errno : 0, ECHILD);
	else if (!strcmp(name, "close"))
		close((int)value);
	else if (!strcmp(name, "wait"))
		EXPECT(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0 && getchar() == '\n', true);
	else if (!strcmp(name, "sleep"))
		usleep(value * 1000);
	else if (!strcmp(name, "signal"))
		kill(getpid(), (int)value);
	else if (!strcmp(name, "kill-group"))
		kill(0, SIGKILL);
	else if (!strcmp(name, "exec"))
		execlp(text, text, NULL);
	else
		_exit(strcmp(name, "_exit") != 0);
}

int main(int argc, char **argv)
{
	ringtrace_set_log(print_log, NULL);
	for (int i = 1; i < argc; i++) {
		char *name = strdupa(argv[i]), *equals = strchrnul(name, '=');
		const char *text = equals + !!*equals;

		*equals = '\0';
		take(name, text);
	}
}

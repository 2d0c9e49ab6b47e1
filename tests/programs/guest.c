// SPDX-License-Identifier: MIT
/* guest SCENARIO: things that programs do around the library. Log lines go to standard output. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/guest_events.h"

#define WRITERS 8

static bool done;
static uint64_t written[WRITERS];
static pthread_t writers[WRITERS];

static void print_line(void *context, int level, const char *message)
{
	(void)context;
	if (!strstr(message, " falls back to ")) /* which depends on the host */
		dprintf(STDOUT_FILENO, "log %d: %s\n", level, message);
}

static void init(void)
{
	EXPECT(!ringtrace_init(NULL));
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = -2;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* A joined thread may linger in /proc for a moment. */
static void await_threads(int count)
{
	while (count_entries("/proc/self/task") != count)
		usleep(1000);
}

static void await_child(pid_t pid)
{
	int status;

	EXPECT(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static void *keep_writing(void *count)
{
	uint64_t *n = count;

	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		for (int i = 0; i < 10; i++, ++*n)
			ringtrace_emit(guest, tick, *n, n - written);
		usleep(2000);
	}
	return NULL;
}

static void *write_flat_out(void *count)
{
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		ringtrace_emit(guest, tick, ++*(uint64_t *)count, 0);
		ringtrace_emit(guest, note, "a string takes the other path");
		if (*(uint64_t *)count % 200 == 0)
			usleep(50);
	}
	return NULL;
}

static void start_writers(void *(*body)(void *))
{
	for (int i = 0; i < WRITERS; i++)
		EXPECT(!pthread_create(&writers[i], NULL, body, &written[i]));
}

static uint64_t join_writers(void)
{
	uint64_t total = 0;

	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	for (int i = 0; i < WRITERS; i++) {
		pthread_join(writers[i], NULL);
		total += written[i];
	}
	return total;
}

/* Every 50th child emits, and the others stay silent. */
static void forks(void)
{
	init();
	start_writers(keep_writing);
	for (int i = 0; i < 1000; i++) {
		pid_t pid = fork();

		if (!pid && i % 50 == 0)
			ringtrace_emit(guest, tick, i, getpid());
		if (!pid && i % 2)
			_exit(0);
		if (!pid)
			exit(0);
		await_child(pid);
	}
	printf("%lu\n", join_writers());
}

/* The grandchild waits until its forebears are gone, and holds standard output to its end. */
static void daemonize(void)
{
	int alive[2];
	char byte;

	init();
	EXPECT(!pipe(alive));
	ringtrace_emit(guest, note, "parent");
	if (fork() || setsid() < 0 || chdir("/") || fork())
		exit(0);
	close(alive[1]);
	EXPECT(read(alive[0], &byte, 1) == 0);
	ringtrace_emit(guest, note, "daemon");
	printf("%d\n", getpid());
}

static void silent_child(void)
{
	pid_t pid;

	init();
	pid = fork();
	if (!pid) {
		EXPECT(!ringtrace_enabled(guest, note) && count_entries("/proc/self/task") == 1);
		exit(0);
	}
	await_child(pid);
}

static void manners(void)
{
	int descriptors = count_entries("/proc/self/fd"), evaluated = 0;
	struct sigaction action;
	sigset_t mask;

	ringtrace_emit(guest, tick, ++evaluated, 0);
	EXPECT(!evaluated && !ringtrace_enabled(guest, tick) &&
	       count_entries("/proc/self/task") == 1);
	errno = EDOM;
	init();
	ringtrace_emit(guest, tick, ++evaluated, 0);
	EXPECT(errno == EDOM && evaluated == 1 && ringtrace_enabled(guest, tick));
	EXPECT(count_entries("/proc/self/fd") == descriptors);
	sigprocmask(SIG_SETMASK, NULL, &mask);
	for (int signal = 1; signal < SIGSEGV; signal++)
		EXPECT(!sigismember(&mask, signal));
	EXPECT(!sigaction(SIGPIPE, NULL, &action) && action.sa_handler == SIG_DFL);

	/* If one of our threads took this signal, it would end the process. */
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	kill(getpid(), SIGUSR1);

	close_range(3, ~0u, 0);
	for (int i = 0; i < 8; i++)
		EXPECT(open("own", O_WRONLY | O_CREAT, 0600) == 3 + i);
	ringtrace_emit(guest, note, "after closing everything");
	errno = ERANGE;
	EXPECT(!ringtrace_shutdown() && errno == ERANGE && !ringtrace_enabled(guest, tick));
	await_threads(1);
}

static void *outlive_main(void *unused)
{
	usleep(1200000);
	ringtrace_emit(guest, note, "outlived main");
	printf("buffered\n");
	return unused;
}

static void main_leaves(void)
{
	init();
	EXPECT(!pthread_create(&writers[0], NULL, outlive_main, NULL));
	pthread_exit(NULL);
}

static struct ringtrace_session *start(const char *providers, const char *format, int number)
{
	char path[32];
	struct ringtrace_options options = { .size = sizeof(options),
					     .output = path,
					     .providers = providers };
	struct ringtrace_session *session;

	snprintf(path, sizeof(path), format, number);
	return ringtrace_session_start(&options, &session) ? NULL : session;
}

static void many_sessions(void)
{
	static const char *const lists[] = { NULL, "test-*:0x1", "Test-Guest::Warning", "Nobody" };
	struct ringtrace_session *sessions[RINGTRACE_MAX_SESSIONS];
	struct ringtrace_stats stats = { .size = sizeof(stats) };

	for (int i = 0; i < RINGTRACE_MAX_SESSIONS; i++)
		EXPECT((sessions[i] = start(lists[i % 4], "%d.nettrace", i)) != NULL);
	EXPECT(!start(NULL, "%d.nettrace", 99));
	ringtrace_emit(guest, tick, 1, 0);
	ringtrace_emit(guest, note, "one");
	EXPECT(!ringtrace_session_stop(sessions[0], &stats) && stats.events == 2 && !stats.lost);
	EXPECT(start(NULL, "%d.nettrace", 16));
	EXPECT(ringtrace_session_stop(sessions[0], NULL) == -ESRCH);
	ringtrace_emit(guest, tick, 2, 0);
}

/* The last session is ended by exit(), under the writers too. */
static void restarts(void)
{
	start_writers(write_flat_out);
	for (int i = 0; i < 150; i++) {
		struct ringtrace_session *session =
			start(i % 2 ? "*:0x1" : "*:0x2", "%d.nettrace", i % 10);

		EXPECT(session);
		usleep(500);
		EXPECT(i == 149 || !ringtrace_session_stop(session, NULL));
	}
}

static void *emit_once(void *n)
{
	ringtrace_emit(guest, tick, (uintptr_t)n, gettid());
	return NULL;
}

static long resident_kb(void)
{
	char line[128];
	FILE *status = fopen("/proc/self/status", "r");

	while (fgets(line, sizeof(line), status) && strncmp(line, "RssAnon:", 8) != 0)
		continue;
	fclose(status);
	return strtol(line + 8, NULL, 10);
}

static void churn(void)
{
	init();
	for (uintptr_t n = 0; n < 100000; n += WRITERS) {
		for (uintptr_t i = 0; i < WRITERS; i++)
			EXPECT(!pthread_create(&writers[i], NULL, emit_once, (void *)(n + i)));
		join_writers();
		if (n == 40000 || n == 100000 - WRITERS)
			printf("%ld\n", resident_kb());
	}
}

/* Emits a line of standard input at a time, and says whether the event was on. */
static void echo(void)
{
	char line[128];

	init();
	while (fgets(line, sizeof(line), stdin)) {
		bool on = ringtrace_enabled(guest, note);

		ringtrace_emit(guest, note, line);
		dprintf(STDOUT_FILENO, "%s\n", on ? "on" : "off");
	}
}

static pthread_mutex_t logger = PTHREAD_MUTEX_INITIALIZER;
static bool logger_gone;

static void print_under_lock(void *context, int level, const char *message)
{
	EXPECT(!logger_gone);
	pthread_mutex_lock(&logger);
	print_line(context, level, message);
	pthread_mutex_unlock(&logger);
}

static void destroy_logger(void)
{
	logger_gone = true;
}

/* Forks while the logger's lock is held. What it emits is too much for its file. */
static void careful_logger(void)
{
	pid_t pid;

	atexit(destroy_logger);
	ringtrace_set_log(print_under_lock, NULL);
	init();
	pthread_mutex_lock(&logger);
	pid = fork();
	if (!pid)
		exit(0);
	await_child(pid);
	pthread_mutex_unlock(&logger);
	for (int n = 0; n < 1000; n++)
		ringtrace_emit(guest, tick, n, 0);
}

static void exit_now(int signal)
{
	exit(signal - SIGALRM); // NOLINT(bugprone-signal-handler,cert-sig30-c): as programs do
}

static void exit_inside_malloc(void)
{
	init();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = exit_now }, NULL);
	ringtrace_emit(guest, note, "before");
	ualarm(5000, 0);
	for (size_t size = 0;; size++) {
		void *volatile memory = malloc(2000 + size % 4096);

		free(memory);
	}
}

static void bare_child(void)
{
	pid_t pid;

	init();
	pid = _Fork();
	if (!pid) {
		ringtrace_emit(guest, note, "child");
		exit(0);
	}
	await_child(pid);
	ringtrace_emit(guest, note, "parent");
}

/* As when a worker gives up its privileges. */
static void child_without_a_file(void)
{
	pid_t pid;

	init();
	EXPECT(!rename("folder", "moved"));
	pid = fork();
	for (int n = 0; n < 1000 && !pid; n++)
		ringtrace_emit(guest, tick, n, 0);
	if (!pid)
		exit(0);
	await_child(pid);
}

static void flush_and_vanish(void)
{
	init();
	ringtrace_emit(guest, note, "last words");
	_exit(ringtrace_flush());
}

static void take_our_descriptor(void)
{
	init();
	EXPECT(dup2(open("own", O_WRONLY | O_CREAT, 0600), 900) == 900);
	ringtrace_emit(guest, note, "not for that file");
	EXPECT(ringtrace_shutdown() == -EBADF && write(900, "mine", 4) == 4);
}

static void many_lives(void)
{
	for (int n = 0; n < 50; n++) {
		init();
		ringtrace_emit(guest, tick, n, 0);
		EXPECT(!ringtrace_shutdown());
	}
	dprintf(STDOUT_FILENO, "done\n");
	getchar();
}

static void at_exit(void)
{
	ringtrace_emit(guest, note, "exit handler");
}

static __attribute__((destructor)) void at_unload(void)
{
	if (getenv("GUEST_LATE"))
		ringtrace_emit(guest, note, "destructor");
}

static void late(void)
{
	setenv("GUEST_LATE", "1", 1);
	atexit(at_exit);
	init();
}

int main(int argc, char **argv)
{
#define SCENARIO(name)      \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(forks),
		SCENARIO(daemonize),
		SCENARIO(silent_child),
		SCENARIO(manners),
		SCENARIO(main_leaves),
		SCENARIO(many_sessions),
		SCENARIO(restarts),
		SCENARIO(churn),
		SCENARIO(echo),
		SCENARIO(late),
		SCENARIO(careful_logger),
		SCENARIO(exit_inside_malloc),
		SCENARIO(bare_child),
		SCENARIO(child_without_a_file),
		SCENARIO(flush_and_vanish),
		SCENARIO(take_our_descriptor),
		SCENARIO(many_lives),
	};

	ringtrace_set_log(print_line, NULL);
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return EXIT_SUCCESS;
		}
	}
	return 2;
}

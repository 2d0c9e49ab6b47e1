// SPDX-License-Identifier: MIT
/* The `ringtrace record` that `top` runs, whose trace and warnings it reads. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/tools/cli/top/top.h"

#define WARNING "ringtrace: warning: "
#define MAX_MESSAGES 16384

static volatile sig_atomic_t running;

/* It then ends its trace, which ends us. Until it is reaped, its pid is no one else's. */
void cli_top_stop(int unused)
{
	(void)unused;
	if (running)
		kill(running, SIGTERM);
}

/* In a group of its own, so that the terminal's signals are ours alone. */
static int record(const struct cli_top_recorder *recorder, int output, char **arguments)
{
	int count = 0;

	while (arguments[count])
		count++;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	setpgid(0, 0);
	close(recorder->stream);
	if (dup2(output, STDOUT_FILENO) < 0 || dup2(recorder->messages, STDERR_FILENO) < 0)
		return CLI_FAILED;
	optind = 0;
	return cli_record(count, arguments);
}

int cli_top_start(struct cli_top_recorder *recorder, char **arguments)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	int ends[2];

	recorder->messages = memfd_create("messages", MFD_CLOEXEC);
	if (recorder->messages < 0 || pipe2(ends, O_CLOEXEC))
		return cli_fail("cannot start recording: %s", strerror(errno));
	recorder->stream = ends[0];
	recorder->pid = fork();
	if (recorder->pid < 0)
		return cli_fail("cannot start recording: %s", strerror(errno));
	if (!recorder->pid)
		exit(record(recorder, ends[1], arguments));
	close(ends[1]);
	running = recorder->pid;
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++)
		if (signal(endings[i], cli_top_stop) == SIG_IGN && endings[i] == SIGHUP)
			signal(SIGHUP, SIG_IGN);
	return CLI_OK;
}

/* The latest of them. */
static char *read_messages(const struct cli_top_recorder *recorder, char text[MAX_MESSAGES])
{
	struct stat file;
	off_t from = fstat(recorder->messages, &file) ? 0 : file.st_size - (MAX_MESSAGES - 1);
	ssize_t size = pread(recorder->messages, text, MAX_MESSAGES - 1, from > 0 ? from : 0);

	text[size < 0 ? 0 : size] = '\0';
	return text;
}

static bool is_warning(const char *line)
{
	return !strncmp(line, WARNING, strlen(WARNING));
}

bool cli_top_warning(const struct cli_top_recorder *recorder, FILE *out)
{
	char text[MAX_MESSAGES], *rest = read_messages(recorder, text), *latest = NULL;

	for (char *line; (line = strsep(&rest, "\n"));)
		latest = is_warning(line) ? line : latest;
	if (latest)
		fprintf(out, "%s\n", latest + strlen(WARNING));
	return latest;
}

/* What it says when all goes well is about a file, which top's user does not get. */
static void pass_messages(const struct cli_top_recorder *recorder, bool failed)
{
	char text[MAX_MESSAGES], *rest = read_messages(recorder, text);

	for (char *line; (line = strsep(&rest, "\n"));)
		if (failed ? *line : is_warning(line))
			fprintf(stderr, "%s\n", line);
}

int cli_top_finish(struct cli_top_recorder *recorder)
{
	int status = 0;

	cli_top_stop(0);
	running = 0;
	close(recorder->stream);
	TEMP_FAILURE_RETRY(waitpid(recorder->pid, &status, 0));
	pass_messages(recorder, status);
	close(recorder->messages);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) == SIGTERM) /* before it could catch that */
		return CLI_OK;
	return cli_fail("the recorder ended by a signal: %s", strsignal(WTERMSIG(status)));
}

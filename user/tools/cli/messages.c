// SPDX-License-Identifier: MIT
/* Standard error: whole lines from any thread, and a status line that they replace. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/include/ringtrace.h"
#include "user/tools/cli/cli.h"

static bool line_shown; /* under the lock of stderr */

void cli_line_show(const char *line)
{
	flockfile(stderr);
	fprintf(stderr, "\r%s" CLI_ERASE, line);
	line_shown = true;
	funlockfile(stderr);
}

void cli_line_hide(void)
{
	flockfile(stderr);
	if (line_shown)
		fputs("\r" CLI_ERASE, stderr);
	line_shown = false;
	funlockfile(stderr);
}

int cli_say(int status, const char *kind, const char *command, const char *format, ...)
{
	char line[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	flockfile(stderr);
	cli_line_hide();
	fprintf(stderr, "ringtrace: %s", kind);
	rt_put_text(stderr, line);
	if (command)
		fprintf(stderr, "; see 'ringtrace %s%s--help'", command, *command ? " " : "");
	fputc('\n', stderr);
	funlockfile(stderr);
	return status;
}

void cli_log(int level, const char *message)
{
	cli_say(CLI_OK, level == RINGTRACE_WARNING ? "warning: " : "", NULL, "%s", message);
}

void *cli_allocated(void *memory)
{
	if (!memory)
		exit(cli_fail("out of memory"));
	return memory;
}

bool cli_may_draw(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0 &&
	       (foreground < 0 || foreground == getpgrp());
}

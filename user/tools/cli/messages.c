// SPDX-License-Identifier: MIT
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

static void say(const char *kind, const char *command, const char *format, va_list arguments)
{
	char line[8192];

	vsnprintf(line, sizeof(line), format, arguments);
	flockfile(stderr);
	cli_line_hide();
	fprintf(stderr, "ringtrace: %s", kind);
	rt_put_text(stderr, line);
	if (command)
		fprintf(stderr, "; see 'ringtrace %s%s--help'", command, *command ? " " : "");
	fputc('\n', stderr);
	funlockfile(stderr);
}

#define SAY(kind, command, format)                     \
	do {                                           \
		va_list arguments;                     \
		va_start(arguments, format);           \
		say(kind, command, format, arguments); \
		va_end(arguments);                     \
	} while (0)

void cli_note(const char *format, ...)
{
	SAY("", NULL, format);
}

void cli_warn(const char *format, ...)
{
	SAY("warning: ", NULL, format);
}

int cli_fail(const char *format, ...)
{
	SAY("", NULL, format);
	return CLI_FAILED;
}

int cli_wrong_call(const char *command, const char *format, ...)
{
	SAY("", command, format);
	return CLI_WRONG_CALL;
}

void cli_log(int level, const char *message)
{
	if (level == RINGTRACE_WARNING)
		cli_warn("%s", message);
	else
		cli_note("%s", message);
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

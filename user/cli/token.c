// SPDX-License-Identifier: MIT
#include "user/cli/token.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/words.h"
#include "user/cli/cli.h"

#define MAX_TOKEN 4096

const char *cli_read_secret(const char *name, const char *path, char text[CLI_MAX_SECRET])
{
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, CLI_MAX_SECRET, file) : 0;

	if (!file || ferror(file))
		exit(cli_fail("cannot read the file of %s: %s", name, strerror(errno)));
	fclose(file);
	if (size == CLI_MAX_SECRET)
		exit(cli_fail("the file of %s is over %d KB", name, CLI_MAX_SECRET >> 10));
	text[size] = 0;
	return text;
}

static const char *trimmed(const char *text)
{
	static char token[MAX_TOKEN + 1];
	struct rt_word word = rt_word(text);

	snprintf(token, sizeof(token), "%.*s", RT_WORD(word));
	if (!word.length || word.length > MAX_TOKEN || strpbrk(token, "\r\n"))
		exit(cli_fail("a token must be one line of 1 to %d bytes", MAX_TOKEN));
	return token;
}

const char *cli_token(const char *path)
{
	static char text[CLI_MAX_SECRET];
	const char *token = getenv("RINGTRACE_TOKEN"), *file = getenv("RINGTRACE_TOKEN_FILE");

	if (path)
		return trimmed(cli_read_secret("--token-file", path, text));
	if (token && *token)
		return trimmed(token);
	return file && *file ? trimmed(cli_read_secret("RINGTRACE_TOKEN_FILE", file, text)) : NULL;
}

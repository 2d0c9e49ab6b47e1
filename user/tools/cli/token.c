// SPDX-License-Identifier: MIT
#include "user/tools/cli/token.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uniconv.h>

#include "user/base/strview.h"
#include "user/tools/cli/cli.h"

#define MAX_TOKEN 4096
#define TOKEN_VARIABLE "RINGTRACE_TOKEN"
#define FILE_VARIABLE "RINGTRACE_TOKEN_FILE"
#define BYTE_ORDER_MARK "\ufeff"

static char *hidden_token, *hidden_file;

/* As Windows PowerShell's > writes it. Returns the new size. */
static size_t decode_utf16(char text[CLI_MAX_SECRET], size_t size)
{
	size_t length = 0;
	uint8_t *utf8 =
		u8_conv_from_encoding("UTF-16", iconveh_error, text, size, NULL, NULL, &length);

	if (!utf8)
		return size;
	length = length < CLI_MAX_SECRET ? length : CLI_MAX_SECRET;
	memcpy(text, utf8, length);
	free(utf8);
	return length;
}

const char *cli_read_secret(const char *name, const char *path, char text[CLI_MAX_SECRET])
{
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, CLI_MAX_SECRET, file) : 0;

	if (!file || ferror(file))
		exit(cli_fail("cannot read the file of %s: %s", name, strerror(errno)));
	fclose(file);
	if (size && size % 2 == 0 && size < CLI_MAX_SECRET &&
	    (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
		size = decode_utf16(text, size);
	if (size == CLI_MAX_SECRET)
		exit(cli_fail("the file of %s is over %d KB", name, CLI_MAX_SECRET >> 10));
	if (memchr(text, '\0', size))
		exit(cli_fail("the file of %s is not plain text; save it as UTF-8", name));
	text[size] = 0;
	return text;
}

static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) != 0 ? text : text + strlen(start);
}

/* Without what an editor, or a line that was copied from an environment file, puts around it. */
static const char *unwrap(const char *source, const char *text)
{
	static char token[MAX_TOKEN + 1];
	struct rt_strview word =
		rt_strview(after(after(text, BYTE_ORDER_MARK), TOKEN_VARIABLE "="));
	bool valid = word.length <= MAX_TOKEN;

	if (word.length >= 2 && strchr("\"'", *word.text) &&
	    word.text[word.length - 1] == *word.text)
		word = (struct rt_strview){ word.text + 1, word.length - 2 };
	for (size_t i = 0; i < word.length; i++)
		valid &= !iscntrl((uint8_t)word.text[i]);
	if (!valid || !word.length || *word.text == ' ' || word.text[word.length - 1] == ' ')
		exit(cli_fail(
			"the token of %s must be one line of 1 to %d bytes, with nothing else",
			source, MAX_TOKEN));
	snprintf(token, sizeof(token), "%.*s", RT_STRVIEW(word));
	return token;
}

static void hide(const char *name, char **copy)
{
	char *value = getenv(name);

	if (value && *value) {
		*copy = cli_allocated(strdup(value));
		explicit_bzero(value, strlen(value));
	}
	unsetenv(name);
}

void cli_token_hide(void)
{
	hide(TOKEN_VARIABLE, &hidden_token);
	hide(FILE_VARIABLE, &hidden_file);
}

const char *cli_token_source(const char *path)
{
	cli_token_hide();
	if (path)
		return "--token-file";
	return hidden_token ? TOKEN_VARIABLE : hidden_file ? FILE_VARIABLE : NULL;
}

const char *cli_token(const char *path)
{
	static char text[CLI_MAX_SECRET];
	const char *source = cli_token_source(path);

	if (!source)
		return NULL;
	return unwrap(source, !path && hidden_token
				      ? hidden_token
				      : cli_read_secret(source, path ?: hidden_file, text));
}

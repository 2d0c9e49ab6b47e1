// SPDX-License-Identifier: MIT
#include "user/base/command_line.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

/* Lists have commas between their patterns. An option that is in none ends the search. */
struct interpreter {
	const char *names;   /* without a version */
	const char *scripts; /* what the first operand must look like */
	const char *letters; /* short options that take no value */
	const char *valued;  /* short options whose value is attached, or else the next word */
	const char *single;  /* options of one word */
	const char *paired;  /* options whose value is the next word */
	const char *naming;  /* options whose value is the script */
};

static const struct interpreter interpreters[] = {
	{ "python,pypy", "*", "bBdEiIOPqRsSuvx", "WX", "", "--check-hash-based-pycs", "-m" },
	{ "sh,bash,dash,ash,ksh,zsh", "*", "aCefhlmnpuvx", "o",
	  "--login,--noprofile,--norc,--posix", "", "" },
	{ "perl", "*", "sStTwWX", "I", "", "", "" },
	{ "ruby", "*", "dvw", "CEIr", "--*jit,--enable*=*,--disable-*,--disable=*", "", "" },
	{ "php", "*", "Hnq", "cdz", "", "", "-f" },
	{ "lua,luajit", "*", "EvW", "jl", "", "", "" },
	{ "node,nodejs", "*", "", "Cr",
	  "--no-*,--inspect,--inspect-brk,--expose-gc,--enable-source-maps,--perf-*prof*,--watch,"
	  "--interpreted-frames-native-stack,--inspect*=*,--max*size=*,--env-file=*,--import=*,"
	  "--require=*,--loader=*,--trace-warnings",
	  "--require,--import,--loader,--env-file", "" },
	{ "dotnet,mono", "*.dll,*.exe", "", "", "exec,--debug",
	  "--depsfile,--runtimeconfig,--additionalprobingpath,--additional-deps,--fx-version,"
	  "--roll-forward",
	  "" },
	{ "java", "*", "", "",
	  "-D*,-X*,-*:*,--*=*,@*,-server,-client,-ea,-da,-esa,-verbose,--enable-preview",
	  "-cp,-classpath,--class-path,-p,--module-path,--add-modules,--add-opens,--add-exports,"
	  "--add-reads,--enable-native-access,--source",
	  "-jar,-m,--module" },
	{ 0 },
};

static struct rt_strview next_word(const char **at)
{
	const char *start = *at + strspn(*at, " "), *end = start;

	for (bool quoted = false; *end && (quoted || *end != ' '); end++) {
		if (*end == '\'')
			quoted = !quoted;
		else if (*end == '\\' && !quoted && end[1])
			end++;
	}
	*at = end;
	return (struct rt_strview){ start, end - start };
}

static struct rt_strview unquoted(struct rt_strview word)
{
	return word.length > 1 && *word.text == '\''
		       ? (struct rt_strview){ word.text + 1, word.length - 2 }
		       : word;
}

static const struct interpreter *interpreter_of(struct rt_strview program)
{
	const char *slash = memrchr(program.text, '/', program.length);
	struct rt_strview name = { slash ? slash + 1 : program.text, 0 };

	while (name.text + name.length < program.text + program.length &&
	       !strchr("0123456789", name.text[name.length]))
		name.length++;
	/* python3.13t is one, and sh2ju or node2vec is not. */
	if ((size_t)(program.text + program.length - name.text) - name.length >
	    strspn(name.text + name.length, "0123456789.") + 1)
		return NULL;
	for (const struct interpreter *known = interpreters; known->names; known++)
		if (rt_strview_in(name, known->names))
			return known;
	return NULL;
}

/* How many words an option takes up, or 0 if it is not known to leave the script to a later one. */
static int option_length(const struct interpreter *interpreter, const char *option)
{
	const char *rest = option + 1;

	if (rt_strview_any_matches(interpreter->paired, option))
		return 2;
	if (rt_strview_any_matches(interpreter->single, option))
		return 1;
	if (*option != '-' || !*rest)
		return 0;
	rest += strspn(rest, interpreter->letters);
	return !*rest ? 1 : !strchr(interpreter->valued, *rest) ? 0 : rest[1] ? 1 : 2;
}

static size_t find_script(const struct interpreter *interpreter, const char *at,
			  struct rt_strview *kept)
{
	for (struct rt_strview word; (word = next_word(&at)).length;) {
		struct rt_strview bare = unquoted(word);
		char text[PATH_MAX] = "";
		int length = option_length(interpreter,
					   memcpy(text, bare.text, MIN(bare.length, PATH_MAX - 1)));

		kept[0] = word;
		/* In lower case only: php's -F is another option than -f. */
		if (rt_strview_in(bare, interpreter->naming) && strstr(interpreter->naming, text)) {
			kept[1] = next_word(&at);
			return kept[1].length ? 2 : 0;
		}
		if (!length)
			return !strchr("-+", *text) &&
			       rt_strview_any_matches(interpreter->scripts, text);
		if (length == 2)
			next_word(&at);
	}
	return 0;
}

size_t rt_command_kept(const char *line, struct rt_strview kept[RT_COMMAND_KEPT])
{
	const struct interpreter *interpreter;
	struct rt_strview program;
	size_t first;

	kept[0] = next_word(&line);
	program = unquoted(kept[0]);
	first = strcspn(program.text, " \t\n");
	/* A program that sets its title has all its arguments in this one word. */
	if (first < program.length) {
		kept[0] = (struct rt_strview){ program.text, first };
		return 1;
	}
	interpreter = interpreter_of(program);
	return 1 + (interpreter ? find_script(interpreter, line, kept + 1) : 0);
}

void rt_command_strip(char *line)
{
	struct rt_strview kept[RT_COMMAND_KEPT];
	size_t count = rt_command_kept(line, kept);

	for (size_t i = 0; i < count; i++) {
		memmove(line, kept[i].text, kept[i].length);
		line += kept[i].length;
		*line++ = i + 1 < count ? ' ' : '\0';
	}
}

char *rt_command_quote_word(char *to, const char *word, size_t length)
{
	const char *mark = length ? "" : "'";

	for (size_t i = 0; i < length; i++)
		if ((uint8_t)word[i] <= ' ' || strchr("!\"#$&'()*;<>?[\\]`{|}~", word[i]))
			mark = "'";
	to = stpcpy(to, mark);
	for (size_t i = 0; i < length; i++)
		to = stpcpy(to, word[i] == '\'' ? "'\\''" : (char[]){ word[i], '\0' });
	return stpcpy(to, mark);
}

char *rt_command_quote(const char *arguments, size_t size)
{
	char *line = calloc(size + 1, 4), *end = line;

	if (!line)
		return NULL;
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(arguments + at, size - at);
		end = rt_command_quote_word(stpcpy(end, at ? " " : ""), arguments + at, length);
	}
	return realloc(line, end - line + 1) ?: line;
}

ssize_t rt_command_read(const char *path, char *line, size_t size)
{
	ssize_t length = rt_read_file(path, line, size);

	while (length > 0 && !line[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		line[i] = (char)(line[i] ?: ' ');
	return length;
}

const char *rt_program_name(void)
{
	return strpbrk(program_invocation_name, " \t\n")
		       ? basename((const char *)getauxval(AT_EXECFN))
		       : program_invocation_short_name;
}

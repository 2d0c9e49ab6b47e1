// SPDX-License-Identifier: MIT
/* Parses a command's options by its help text, so that the two cannot disagree. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "user/tools/cli/cli.h"

#define MAX_OPTIONS 64
#define FIRST_LONG_KEY 0x100

struct options {
	struct option all[MAX_OPTIONS + 1];
	char names[MAX_OPTIONS][32];
	char letters[2 * MAX_OPTIONS + 4];
};

/* Whether @a becomes @b by at most @edits insertions, deletions, changes and swaps. */
static int within_edits(const char *a, const char *b, int edits)
{
	while (*a && tolower((unsigned char)*a) == *b)
		a++, b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= (size_t)edits;
	if (!edits--)
		return 0;
	return within_edits(a + 1, b, edits) || within_edits(a, b + 1, edits) ||
	       within_edits(a + 1, b + 1, edits) ||
	       (a[0] == b[1] && a[1] == b[0] && within_edits(a + 2, b + 2, edits));
}

int cli_resembles(const char *typed, const char *word)
{
	return within_edits(typed, word, strlen(word) > 6 ? 2 : 1) ||
	       (strlen(typed) > 1 && !strncasecmp(typed, word, strlen(typed)));
}

static int explain_long_option(const char *command, const char *word, const struct option *options)
{
	char name[64];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
	for (; options->name; options++) {
		if (!strcmp(name, options->name))
			return cli_wrong_call(command, "--%s takes no value", name);
		if (cli_resembles(name, options->name))
			return cli_wrong_call(command, "unknown option --%s (did you mean --%s?)",
					      name, options->name);
	}
	return cli_wrong_call(command, "unknown option --%s", name);
}

/* A later line about the same option takes the place of the earlier one. */
static void declare(struct options *known, const char *line)
{
	const char *name = line + strlen("  -x, --"), *end = name + strcspn(name, " [\n");
	int value = *end == '[' ? optional_argument : *end == ' ' && isupper(end[1]);
	char *copy = strndupa(name, end - name);
	int at = 0;

	while (at < MAX_OPTIONS - 1 && known->all[at].name &&
	       strcmp(known->all[at].name, copy) != 0)
		at++;
	snprintf(known->names[at], sizeof(*known->names), "--%s", copy);
	known->all[at] = (struct option){ known->names[at] + 2, value, NULL,
					  line[2] == '-' ? line[3] : FIRST_LONG_KEY + at };
	if (line[2] == '-')
		sprintf(strchr(known->letters, '\0'), "%c%s", line[3], value ? ":" : "");
}

const char *cli_next_option(int argc, char **argv, const char *help)
{
	static struct options known;
	int before = optind, key, at = 0;

	known = (struct options){ .all = { { "help", no_argument, NULL, 'h' } } };
	stpcpy(known.letters, strstr(help, "[--]") ? "+:h" : ":h");
	for (const char *line = help; (line = strchr(line, '\n'));)
		if (!fnmatch("  -?, --*", ++line, 0) || !fnmatch("      --*", line, 0))
			declare(&known, line);
	key = getopt_long(argc, argv, known.letters, known.all, NULL);
	if (key == 'h') {
		printf("%.*s", (int)strcspn(help, "\f"), help);
		exit(CLI_OK);
	}
	if (key == ':')
		exit(cli_wrong_call(argv[0], "%s needs a value", argv[optind - 1]));
	if (key == '?' && optind > before && !strncmp(argv[optind - 1], "--", 2))
		exit(explain_long_option(argv[0], argv[optind - 1], known.all));
	if (key == '?')
		exit(cli_wrong_call(argv[0], "unknown option -%c", optopt));
	while (known.all[at].name && known.all[at].val != key)
		at++;
	return known.all[at].name ? known.names[at] : NULL;
}

// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "user/tools/cli/cli.h"

#define MAX_OPTIONS 64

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

int cli_option(int argc, char **argv, const char *letters, const struct option *options,
	       const char *help)
{
	struct option all[MAX_OPTIONS + 2] = { { "help", no_argument, NULL, 'h' } };
	int ordered = *letters == '+', before = optind, option;
	char all_letters[2 * MAX_OPTIONS + 4];

	for (size_t i = 0; i < MAX_OPTIONS && options && options[i].name; i++)
		all[i + 1] = options[i];
	snprintf(all_letters, sizeof(all_letters), "%.*s:h%s", ordered, letters, letters + ordered);
	option = getopt_long(argc, argv, all_letters, all, NULL);
	if (option == 'h') {
		fputs(help, stdout);
		exit(CLI_OK);
	}
	if (option == ':')
		exit(cli_wrong_call(argv[0], "%s needs a value", argv[optind - 1]));
	if (option == '?' && optind > before && !strncmp(argv[optind - 1], "--", 2))
		exit(explain_long_option(argv[0], argv[optind - 1], all));
	if (option == '?')
		exit(cli_wrong_call(argv[0], "unknown option -%c", optopt));
	return option;
}

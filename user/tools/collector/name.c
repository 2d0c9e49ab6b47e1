// SPDX-License-Identifier: MIT
#include "user/tools/collector/name.h"

#include <ctype.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/dict.h"

#define MAX_DIGITS 19
#define HASH_LENGTH 17 /* a tilde and 16 digits */

static bool is_plain(unsigned char byte, bool first)
{
	return isalnum(byte) || (byte && strchr(first ? "_" : "_.-+@~", byte));
}

void rt_name_escape(char folder[NAME_MAX + 1], const char *text, size_t size)
{
	size_t length = 0, short_length = 0;

	*folder = 0;
	for (size_t i = 0; i < size; i++) {
		bool plain = is_plain(text[i], !i);

		if (length + (plain ? 1 : 3) > NAME_MAX) {
			sprintf(folder + short_length, "~%016" PRIx64, rt_hash(text, size, 0));
			return;
		}
		length += sprintf(folder + length, plain ? "%c" : "%%%02X", (unsigned char)text[i]);
		if (length <= NAME_MAX - HASH_LENGTH)
			short_length = length;
	}
}

static const char *take_number(struct rt_name *name, const char *file)
{
	size_t digits = strspn(file, "0123456789");
	const char *suffix = file + digits;

	name->number = strtoull(file, NULL, 10);
	if (!digits || digits > MAX_DIGITS)
		return NULL;
	return !strcmp(suffix, RT_PACKED) || !strcmp(suffix, RT_PLAIN) ? suffix : NULL;
}

bool rt_name_from_url(struct rt_name *name, const char *url)
{
	char *path = strdupa(url), *slash = strrchr(path, '/');

	if (!slash || !take_number(name, slash + 1))
		return false;
	for (int level = RT_LEVELS; level--;) {
		*slash = 0;
		slash = strrchr(path, '/');
		if (!slash || !slash[1])
			return false;
		rt_name_escape(name->folders[level], slash + 1, MHD_http_unescape(slash + 1));
	}
	return true;
}

const char *rt_name_from_file(struct rt_name *name, const char *file)
{
	const char *suffix = take_number(name, file);

	return suffix && !strcmp(file, strrchr(rt_name_file(name, suffix), '/') + 1) ? suffix
										     : NULL;
}

const char *rt_name_format(char path[RT_PATH_SIZE], const struct rt_name *name, int levels,
			   const char *suffix)
{
	char *at = stpcpy(path, levels ? name->folders[0] : ".");

	for (int level = 1; level < levels; level++)
		at += sprintf(at, "/%s", name->folders[level]);
	if (suffix)
		sprintf(at, "/%08" PRIu64 "%s", name->number, suffix);
	return path;
}

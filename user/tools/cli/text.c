// SPDX-License-Identifier: MIT
/* Text for people: counts and sizes. */
#include <inttypes.h>

#include "user/tools/cli/cli.h"

const char *cli_format_count(char text[32], uint64_t count)
{
	char *at = text + 31;

	*at = '\0';
	for (int digits = 0; count || !digits; digits++, count /= 10) {
		if (digits && digits % 3 == 0)
			*--at = ',';
		*--at = (char)('0' + count % 10);
	}
	return at;
}

const char *cli_format_size(char text[32], uint64_t bytes)
{
	int power = (63 - __builtin_clzll(bytes | 1)) / 10;

	if (power)
		snprintf(text, 32, "%.1f %cB", (double)bytes / (double)(1ull << 10 * power),
			 " KMGTPE"[power]);
	else
		snprintf(text, 32, "%" PRIu64 " bytes", bytes);
	return text;
}

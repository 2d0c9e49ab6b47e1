// SPDX-License-Identifier: MIT
#include "user/export/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "nettrace/read_values.h"
#include "nettrace/text.h"

/* The way through UTF-16 mends it. */
char *rt_valid_utf8(struct nt_buffer *scratch, const char *text)
{
	size_t size = 0;
	uint8_t *units;

	while (text[size] && isascii(text[size]))
		size++;
	if (!text[size])
		return (char *)text;
	size = strlen(text);
	units = malloc(2 * (size + 1));
	scratch->size = 0;
	scratch->failed |= !units;
	if (units)
		nt_put_utf16_as_utf8(scratch, units,
				     nt_utf16_from_utf8(units, (const uint8_t *)text, size) -
					     units);
	free(units);
	return scratch->failed ? "" : (char *)scratch->data;
}

// SPDX-License-Identifier: MIT
#include "user/trace/model/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* yajl divides a string only at ASCII, and passes on whatever is not. */
yajl_gen rt_json_open(FILE *out)
{
	yajl_gen json = yajl_gen_alloc(NULL);

	if (json)
		yajl_gen_config(json, yajl_gen_print_callback, rt_put_json_text, out);
	return json;
}

static yajl_gen put_string(yajl_gen json, const char *text)
{
	if (text)
		yajl_gen_string(json, (const unsigned char *)text, strlen(text));
	return json;
}

void rt_json_object(yajl_gen json, const char *key)
{
	yajl_gen_map_open(put_string(json, key));
}

void rt_json_list(yajl_gen json, const char *key)
{
	yajl_gen_array_open(put_string(json, key));
}

void rt_json_string(yajl_gen json, const char *key, const char *text)
{
	put_string(put_string(json, key), text);
}

void rt_json_bool(yajl_gen json, const char *key, bool value)
{
	yajl_gen_bool(put_string(json, key), value);
}

void rt_json_raw(yajl_gen json, const char *key, const char *text, size_t size)
{
	yajl_gen_number(put_string(json, key), text, size);
}

static void put_integer(yajl_gen json, const char *key, uint64_t magnitude, bool negative)
{
	char text[24], *end = text + sizeof(text), *start = rt_digits(end, magnitude);

	if (negative)
		*--start = '-';
	rt_json_raw(json, key, start, end - start);
}

void rt_json_signed(yajl_gen json, const char *key, int64_t number)
{
	put_integer(json, key, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0);
}

void rt_json_unsigned(yajl_gen json, const char *key, uint64_t number)
{
	put_integer(json, key, number, false);
}

void rt_json_float(yajl_gen json, const char *key, double value, bool single)
{
	int digits = single ? FLT_DIG : DBL_DIG, size;
	char text[32];

	if (!isfinite(value)) {
		rt_json_string(json, key,
			       isnan(value) ? "NaN"
			       : value > 0  ? "Infinity"
					    : "-Infinity");
		return;
	}
	do
		size = snprintf(text, sizeof(text), "%.*g", digits++, value);
	while ((single ? strtof(text, NULL) : strtod(text, NULL)) != value);
	if (!strpbrk(text, ".e"))
		size += snprintf(text + size, sizeof(text) - size, ".0");
	rt_json_raw(json, key, text, size);
}

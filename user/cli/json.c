// SPDX-License-Identifier: MIT
#include "user/cli/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "user/cli/cli.h"

/* The lists and objects that are open. */
struct nest {
	json_object *open[NT_READ_MAX_NESTING + 2];
	size_t depth;
};

json_object *cli_json_add(json_object *to, const char *key, json_object *value)
{
	int err = key ? json_object_object_add(to, key, cli_allocated(value))
		      : json_object_array_add(to, cli_allocated(value));

	return cli_allocated(err ? NULL : value);
}

void cli_json_print(json_object *value)
{
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

	cli_put_json_text(stdout, cli_allocated((char *)text));
}

/* With no more digits than it takes to read back the same. JSON has no word for the three. */
static json_object *new_float(double value, bool single)
{
	int digits = single ? FLT_DIG : DBL_DIG;
	char text[32];

	if (!isfinite(value))
		return json_object_new_string(isnan(value) ? "NaN"
					      : value > 0  ? "Infinity"
							   : "-Infinity");
	do
		snprintf(text, sizeof(text), "%.*g", digits++, value);
	while ((single ? strtof(text, NULL) : strtod(text, NULL)) != value);
	if (!strpbrk(text, ".e"))
		memcpy(text + strlen(text), ".0", sizeof(".0"));
	return json_object_new_double_s(value, text);
}

static json_object *new_value(const struct nt_value *value)
{
	switch (value->kind) {
	case NT_VALUE_BOOL:
		return json_object_new_boolean(value->u != 0);
	case NT_VALUE_SIGNED:
		return json_object_new_int64(value->i);
	case NT_VALUE_UNSIGNED:
		return json_object_new_uint64(value->u);
	case NT_VALUE_F32:
	case NT_VALUE_F64:
		return new_float(value->f, value->kind == NT_VALUE_F32);
	case NT_VALUE_TEXT:
		return json_object_new_string(value->text);
	case NT_VALUE_LIST:
		return json_object_new_array();
	default:
		return json_object_new_object();
	}
}

static void add_value(void *context, const struct nt_value *value)
{
	struct nest *nest = context;
	json_object *added;

	if (value->kind == NT_VALUE_END) {
		nest->depth--;
		return;
	}
	added = cli_json_add(nest->open[nest->depth], value->name, new_value(value));
	if (value->kind == NT_VALUE_LIST || value->kind == NT_VALUE_OBJECT)
		nest->open[++nest->depth] = added;
}

json_object *cli_json_fields(const struct nt_read_event *event, struct nt_buffer *scratch,
			     bool *whole)
{
	struct nest nest = { .open[0] = cli_allocated(json_object_new_object()) };

	*whole = nt_read_values(event, scratch, add_value, &nest);
	return nest.open[0];
}

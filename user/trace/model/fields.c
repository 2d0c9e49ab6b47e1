// SPDX-License-Identifier: MIT
/* An event's values as JSON, written as they are decoded. */
#include "nettrace/read/values.h"
#include "user/base/command_line.h"
#include "user/trace/model/command_lines.h"
#include "user/trace/model/json.h"

struct printer {
	yajl_gen json;
	FILE *pairs;	/* if set, the outermost level goes there as " name=value" */
	bool unwrapped; /* inside an object whose members stand for fields */
	bool strips;	/* command lines of their arguments */
	size_t depth;
	bool in_list[NT_READ_MAX_NESTING + 2];
};

/* Returns whether that was all of it. Resetting the generator costs more than a number does. */
static bool put_pair(struct printer *printer, const struct nt_value *value)
{
	putc_unlocked(' ', printer->pairs);
	rt_put_text(printer->pairs, value->name ?: "");
	putc_unlocked('=', printer->pairs);
	if (value->kind == NT_VALUE_UNSIGNED || (value->kind == NT_VALUE_SIGNED && value->i >= 0)) {
		rt_put_number(printer->pairs, value->u);
		return true;
	}
	yajl_gen_reset(printer->json, NULL);
	return false;
}

/* .NET wraps a self-describing event's fields in an object without a name. */
static bool unwrap(struct printer *printer, const struct nt_value *value)
{
	bool ends = printer->unwrapped && value->kind == NT_VALUE_END;
	bool begins =
		!printer->unwrapped && value->kind == NT_VALUE_OBJECT && !*(value->name ?: "");

	if (printer->depth || !(begins || ends))
		return false;
	printer->unwrapped = begins;
	return true;
}

static void put_value(void *context, const struct nt_value *value)
{
	struct printer *printer = context;
	yajl_gen json = printer->json;
	bool paired = printer->pairs && !printer->depth;
	const char *key = paired || printer->in_list[printer->depth] ? NULL : value->name ?: "";

	if (unwrap(printer, value) || (paired && put_pair(printer, value)))
		return;
	switch (value->kind) {
	case NT_VALUE_BOOL:
		return rt_json_bool(json, key, value->u);
	case NT_VALUE_SIGNED:
		return rt_json_signed(json, key, value->i);
	case NT_VALUE_UNSIGNED:
		return rt_json_unsigned(json, key, value->u);
	case NT_VALUE_F32:
	case NT_VALUE_F64:
		return rt_json_float(json, key, value->f, value->kind == NT_VALUE_F32);
	case NT_VALUE_TEXT:
		if (printer->strips && rt_is_command_line(value))
			rt_command_strip((char *)value->text); /* it lies in the scratch buffer */
		return rt_json_string(json, key, value->text);
	case NT_VALUE_LIST:
	case NT_VALUE_OBJECT:
		printer->in_list[++printer->depth] = value->kind == NT_VALUE_LIST;
		return (value->kind == NT_VALUE_LIST ? rt_json_list : rt_json_object)(json, key);
	case NT_VALUE_END:
		(printer->in_list[printer->depth--] ? yajl_gen_array_close
						    : yajl_gen_map_close)(json);
	}
}

bool rt_json_fields(yajl_gen json, const char *key, const struct nt_read_event *event,
		    struct rt_buffer *scratch, bool arguments)
{
	struct printer printer = { json,
				   .strips = !arguments && rt_has_command_lines(event->schema) };
	bool whole;

	rt_json_object(json, key);
	whole = nt_read_values(event, scratch, put_value, &printer);
	yajl_gen_map_close(json);
	return whole;
}

bool rt_put_fields(FILE *out, yajl_gen json, const struct nt_read_event *event,
		   struct rt_buffer *scratch)
{
	return nt_read_values(event, scratch, put_value, &(struct printer){ json, .pairs = out });
}

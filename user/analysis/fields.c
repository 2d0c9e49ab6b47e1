// SPDX-License-Identifier: MIT
/* An event's values as JSON, written as they are decoded. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "nettrace/read_values.h"
#include "user/analysis/text.h"

struct printer {
	FILE *out;
	bool pairs;	/* the outermost level is " name=value" */
	bool first;	/* of its list or object */
	bool unwrapped; /* inside an object whose members stand for fields */
	size_t depth;
	char closers[NT_READ_MAX_NESTING + 2];
};

/* With no more digits than it takes to read back the same. JSON has no word for the three. */
static void put_float(FILE *out, double value, bool single)
{
	int digits = single ? FLT_DIG : DBL_DIG;
	char text[32];

	if (!isfinite(value)) {
		rt_put_json_string(out, isnan(value) ? "NaN"
					: value > 0  ? "Infinity"
						     : "-Infinity");
		return;
	}
	do
		snprintf(text, sizeof(text), "%.*g", digits++, value);
	while ((single ? strtof(text, NULL) : strtod(text, NULL)) != value);
	fputs_unlocked(text, out);
	if (!strpbrk(text, ".e"))
		fputs_unlocked(".0", out);
}

static void put_name(struct printer *printer, const char *name)
{
	FILE *out = printer->out;

	if (printer->pairs && !printer->depth) {
		putc_unlocked(' ', out);
		rt_put_text(out, name ?: "");
		putc_unlocked('=', out);
		return;
	}
	if (!printer->first)
		putc_unlocked(',', out);
	if (printer->closers[printer->depth] == '}') {
		rt_put_json_string(out, name ?: "");
		putc_unlocked(':', out);
	}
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
	FILE *out = printer->out;

	if (unwrap(printer, value))
		return;
	if (value->kind != NT_VALUE_END)
		put_name(printer, value->name);
	printer->first = false;
	switch (value->kind) {
	case NT_VALUE_BOOL:
		fputs_unlocked(value->u ? "true" : "false", out);
		break;
	case NT_VALUE_SIGNED:
		rt_put_signed(out, value->i);
		break;
	case NT_VALUE_UNSIGNED:
		rt_put_unsigned(out, value->u);
		break;
	case NT_VALUE_F32:
	case NT_VALUE_F64:
		put_float(out, value->f, value->kind == NT_VALUE_F32);
		break;
	case NT_VALUE_TEXT:
		rt_put_json_string(out, value->text);
		break;
	case NT_VALUE_LIST:
	case NT_VALUE_OBJECT:
		putc_unlocked(value->kind == NT_VALUE_LIST ? '[' : '{', out);
		printer->closers[++printer->depth] = value->kind == NT_VALUE_LIST ? ']' : '}';
		printer->first = true;
		break;
	case NT_VALUE_END:
		putc_unlocked(printer->closers[printer->depth--], out);
	}
}

bool rt_put_json_fields(FILE *out, const struct nt_read_event *event, struct nt_buffer *scratch)
{
	struct printer printer = { out, .first = true, .closers = "}" };
	bool whole;

	putc_unlocked('{', out);
	whole = nt_read_values(event, scratch, put_value, &printer);
	putc_unlocked('}', out);
	return whole;
}

bool rt_put_fields(FILE *out, const struct nt_read_event *event, struct nt_buffer *scratch)
{
	return nt_read_values(event, scratch, put_value, &(struct printer){ out, .pairs = true });
}

// SPDX-License-Identifier: MIT
/* The traceparent header of W3C Trace Context: VERSION-TRACE_ID-SPAN_ID-FLAGS, in hexadecimal. */
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "user/base/strview.h"
#include "user/library/events/thread.h"

#define BLANKS " \t\r\n"
#define NAME "traceparent:"
#define NO_VERSION 0xff
#define KNOWN_FLAGS 0x3 /* sampled, and random; others must not be passed on */

static const char digits[16] = "0123456789abcdef";

static const char *skip_name(const char *text)
{
	struct rt_strview name = { text, strnlen(text, strlen(NAME)) };

	if (!rt_strview_in(name, NAME))
		return text;
	return text + name.length + strspn(text + name.length, BLANKS);
}

static bool take_hex(const char **at, void *out, size_t size)
{
	uint8_t *bytes = memset(out, 0, size);

	for (size_t i = 0; i < 2 * size; i++) {
		const char *digit = memchr(digits, tolower((uint8_t) * (*at)++), sizeof(digits));

		if (!digit)
			return false;
		bytes[i / 2] = bytes[i / 2] << 4 | (digit - digits);
	}
	return true;
}

static bool take_field(const char **at, void *out, size_t size)
{
	return *(*at)++ == '-' && take_hex(at, out, size);
}

static bool parse(struct ringtrace_context *context, const char *at)
{
	uint8_t version, flags;

	at = skip_name(at + strspn(at, BLANKS));
	if (!take_hex(&at, &version, 1) || version == NO_VERSION ||
	    !take_field(&at, context->trace_id, sizeof(context->trace_id)) ||
	    !take_field(&at, &context->span_id, sizeof(context->span_id)) ||
	    !take_field(&at, &flags, 1))
		return false;
	context->span_id = be64toh(context->span_id);
	context->trace_flags = flags & KNOWN_FLAGS;
	/* Later versions may have more fields. */
	return (!at[strspn(at, BLANKS)] || (version && *at == '-')) && context->span_id &&
	       rt_id_is_set(RT_ID(context->trace_id));
}

int ringtrace_context_parse(struct ringtrace_context *context, const char *traceparent)
{
	struct ringtrace_context parsed = { 0 };
	bool valid = traceparent && parse(&parsed, traceparent);

	if (!context)
		return -EINVAL;
	*context = valid ? parsed : (struct ringtrace_context){ 0 };
	return valid ? 0 : -EINVAL;
}

static char *put_field(char *at, const void *field, size_t size)
{
	*at++ = '-';
	for (const uint8_t *byte = field; size--; byte++) {
		*at++ = digits[*byte >> 4];
		*at++ = digits[*byte & 0xf];
	}
	return at;
}

int ringtrace_context_format(const struct ringtrace_context *context,
			     char traceparent[RINGTRACE_TRACEPARENT_SIZE])
{
	char *at;

	if (!traceparent)
		return -EINVAL;
	*traceparent = '\0';
	context = context ?: &rt_self.context;
	if (!context->span_id)
		return -ENOENT;
	at = put_field(stpcpy(traceparent, "00"), context->trace_id, sizeof(context->trace_id));
	at = put_field(at, &(uint64_t){ htobe64(context->span_id) }, sizeof(context->span_id));
	*put_field(at, &(uint8_t){ context->trace_flags }, 1) = '\0';
	return 0;
}

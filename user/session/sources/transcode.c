// SPDX-License-Identifier: MIT
#include "user/session/sources/transcode.h"

#include <string.h>
#include <sys/param.h>

#include "user/base/utf16.h"

#define ONES 0x0101010101010101ull
/* Reads in whole steps reach into the next record, whose writer may be at work. None of that is
 * used. */
#define OVERREADS __attribute__((no_sanitize("thread")))

struct progress {
	const uint8_t *in, *end;
	uint8_t *out;
};

static __attribute__((noinline)) long demangle(const uint8_t *in, size_t size, uint8_t *out)
{
	char name[RT_TYPE_NAME_SIZE] = "";

	memcpy(name, in, MIN(size, sizeof(name) - 1));
	rt_type_demangler(name);
	return rt_utf16_from_utf8(out, (uint8_t *)name, strlen(name)) - out;
}

/* Widens eight bytes at a time, up to the NUL or the first that is not ASCII. */
static OVERREADS bool copy_text(struct progress *at)
{
	typedef uint8_t narrow __attribute__((vector_size(8)));
	typedef uint16_t wide __attribute__((vector_size(16)));
	uint64_t word, special;
	size_t length;

	for (;; at->in += sizeof(word), at->out += sizeof(wide)) {
		wide units;

		if (at->in >= at->end)
			return false;
		memcpy(&word, at->in, sizeof(word));
		__asm__("" : "+r"(word)); /* read once */
		units = __builtin_convertvector((narrow)word, wide);
		memcpy(at->out, &units, sizeof(units));
		special = (word | (word - ONES)) & ONES << 7;
		if (special)
			break;
	}
	length = __builtin_ctzll(special) / 8;
	if (word >> 8 * length & 0xff) {
		length = strnlen((const char *)at->in, at->end - at->in);
		at->out = rt_utf16_from_utf8(at->out, at->in, length);
	} else {
		at->out += 2 * (length + 1);
	}
	at->in += length + 1;
	return at->in <= at->end;
}

static OVERREADS bool copy_array(struct progress *at, unsigned element)
{
	uint16_t count;
	size_t size;

	memcpy(&count, at->in, sizeof(count));
	__asm__("" : "+r"(count)); /* read once */
	size = sizeof(count) + count * nt_type_size(element);
	if (count > NT_MAX_ELEMENTS || size > (size_t)(at->end - at->in))
		return false;
	memcpy(at->out, at->in, size);
	memcpy(at->out, &count, sizeof(count));
	at->in += size;
	at->out += size;
	return true;
}

static OVERREADS bool copy_value(struct progress *at, unsigned type)
{
	if (type == RINGTRACE_TYPE_STR)
		return copy_text(at);
	if (type & RINGTRACE_TYPE_ARRAY)
		return copy_array(at, (uint8_t)type);
	memcpy(at->out, at->in, RING_OVERRUN); /* the largest, a GUID */
	at->in += nt_type_size(type);
	at->out += nt_type_size(type);
	return at->in <= at->end;
}

long rt_transcode(const struct rt_layout *layout, const uint8_t *in, size_t size,
		  uint8_t out[RT_TRANSCODED_ROOM])
{
	struct progress at = { in, in + size, out };

	if (layout->mangled && rt_type_demangler)
		return demangle(in, size, out);
	for (size_t i = 0; i < layout->count; i++)
		if (!copy_value(&at, layout->types[i]))
			return -1;
	return at.in == at.end ? at.out - out : -1;
}

// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/demangle/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define STUB "@plt"

struct output {
	struct rt_buffer *text;
	jmp_buf too_long;
};

typedef int demangler_fn(const char *name, int options, demangle_callbackref put, void *context);

/* A short name can stand for an endless one. The demanglers keep their state on the stack. */
static void put(const char *part, size_t size, void *context)
{
	struct output *output = context;

	if (output->text->size + size > RT_MAX_DEMANGLED)
		longjmp(output->too_long, 1);
	rt_put(output->text, part, size);
}

static bool demangle(demangler_fn *demangler, const char *name, int options, struct rt_buffer *text)
{
	struct output output = { .text = text };

	rt_buffer_clear(text);
	if (!setjmp(output.too_long))
		return demangler(name, options, put, &output);
	rt_put(text, "...", 3);
	return true;
}

const char *rt_symbol_demangle(const char *name, struct rt_buffer *spare)
{
	const char *stub = strstr(name, STUB);

	/* Rust's older names are also valid in C++, so it goes first. */
	if (*name != '_' || (!demangle(rust_demangle_callback, name, DMGL_NO_OPTS, spare) &&
			     !demangle(cplus_demangle_v3_callback, name, DMGL_NO_OPTS, spare)))
		return name;
	rt_put(spare, stub ?: "", stub ? strlen(stub) + 1 : 1);
	return spare->failed ? name : (const char *)spare->data;
}

const char *rt_symbol_parameters(const char *name, struct rt_buffer *spare)
{
	char *text, *at;
	int depth = 0;

	if (*name != '_' || demangle(rust_demangle_callback, name, DMGL_NO_OPTS, spare) ||
	    !demangle(cplus_demangle_v3_callback, name, DMGL_PARAMS | DMGL_RET_DROP, spare))
		return "";
	rt_put(spare, "", 1);
	if (spare->failed)
		return "";
	text = (char *)spare->data;
	if ((at = strstr(text, " [clone ")))
		*at = '\0';
	/* Only qualifiers follow them. */
	at = strrchr(text, ')');
	if (!at || at[1 + strspn(at + 1, " &aceilnorstv")])
		return "";
	while ((depth += (*at == ')') - (*at == '(')) && at > text)
		at--;
	return depth ? "" : at;
}

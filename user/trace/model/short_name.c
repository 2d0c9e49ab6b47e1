// SPDX-License-Identifier: MIT
#include "user/trace/model/short_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define WIDTH 80
#define MAX_LEVELS 3

/* The length of the first of @starts, which ends with NULL, that @text starts with; or 0. */
static size_t match(const char *text, const char *const *starts)
{
	while (*starts && strncmp(text, *starts, strlen(*starts)) != 0)
		starts++;
	return *starts ? strlen(*starts) : 0;
}

/* As libstdc++ and libc++ have it. */
static size_t string_at(const char *text)
{
	static const char *const strings[] = {
		"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
		"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
		NULL
	};

	return match(text, strings);
}

/* Of what has angle brackets, but neither opens nor closes a list. */
static size_t operator_at(const char *text)
{
	static const char *const operators[] = { "operator<=>", "operator<<", "operator>>",
						 "operator<",	"operator>",  "->",
						 NULL };

	return match(text, operators);
}

/* Rust's <T as Trait>::f and .NET's Program.<Main> follow no name, and are no arguments. */
static bool opens_arguments(const char *name, const char *at)
{
	return *at == '<' && at > name &&
	       (isalnum((unsigned char)at[-1]) || strchr("_])>= ", at[-1]));
}

/* Keeps @levels of arguments. False if that does not fit, or if the brackets do not match. */
static bool abridge(const char *name, int levels, char text[RT_SHORT_NAME_SIZE])
{
	char *end = text;
	int depth = 0, outside = 0; /* brackets in arguments, and the others around those */

	for (const char *at = name; *at;) {
		size_t string = string_at(at), length = string ?: operator_at(at) ?: 1;
		bool shown = depth <= levels;

		if (end + sizeof("std::string") > text + RT_SHORT_NAME_SIZE)
			return false;
		if (*at == '<' && (depth || opens_arguments(name, at)))
			depth++;
		else if (*at == '<')
			outside++;
		else if (*at == '>')
			--*(depth ? &depth : &outside);
		if (shown && depth > levels)
			end = stpcpy(end, "<...");
		else if (depth <= levels)
			end = string ? stpcpy(end, "std::string") : mempcpy(end, at, length);
		at += length;
	}
	*end = '\0';
	return !depth && !outside;
}

const char *rt_shorten_name(const char *name, char text[RT_SHORT_NAME_SIZE])
{
	if (strlen(name) <= WIDTH)
		return name;
	for (int levels = MAX_LEVELS; levels >= 0; levels--)
		if (abridge(name, levels, text) && (!levels || strlen(text) <= WIDTH))
			return text;
	return name;
}

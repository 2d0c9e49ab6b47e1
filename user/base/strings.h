/* SPDX-License-Identifier: MIT */
/* Strings that lie one after another, each with its NUL. Both functions move @at past one. */
#pragma once

#include <string.h>

static inline const char *rt_keep_string(char **at, const char *text)
{
	char *copy = *at;

	*at = stpcpy(copy, text) + 1;
	return copy;
}

static inline const char *rt_next_string(const char **at)
{
	const char *text = *at;

	*at += strlen(text) + 1;
	return text;
}

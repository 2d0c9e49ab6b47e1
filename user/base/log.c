// SPDX-License-Identifier: MIT
#include "user/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void (*rt_log_handler)(int level, const char *message);

void rt_log(int level, const char *format, ...)
{
	char line[RT_LOG_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (char *at = line; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			*at = '?';
	if (rt_log_handler)
		rt_log_handler(level, line);
}

const char *rt_strerror(int err)
{
	return strerrordesc_np(-err) ?: "Unknown error";
}

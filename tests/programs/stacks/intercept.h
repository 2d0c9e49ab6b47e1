/* SPDX-License-Identifier: MIT */
/* For a preloaded library: hands the bpf() calls that libbpf makes to intercept(). */
#pragma once

#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long syscall_fn(long number, ...);

static long intercept(syscall_fn *real, int command, union bpf_attr *attr, unsigned size);

long syscall(long number, ...)
{
	syscall_fn *real = dlsym(RTLD_NEXT, "syscall");
	va_list arguments;
	long words[6];

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_bpf)
		return intercept(real, (int)words[0], (union bpf_attr *)words[1], words[2]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

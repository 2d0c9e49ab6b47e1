// SPDX-License-Identifier: MIT
/* Preloaded, it cuts the end off each of our BPF programs, so that the verifier refuses them. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), words[6];
	union bpf_attr *attr;
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	attr = (union bpf_attr *)words[1];
	if (number == SYS_bpf && (int)words[0] == BPF_PROG_LOAD &&
	    !strncmp(attr->prog_name, "ringtrace_", 10))
		attr->insn_cnt = 1;
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

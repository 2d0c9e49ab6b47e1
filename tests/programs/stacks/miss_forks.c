// SPDX-License-Identifier: MIT
/* Preloaded, it acts a kernel that skips our programs at every fork and exec, and counts that. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), words[6], result;
	union bpf_attr *attr;
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	attr = (union bpf_attr *)words[1];
	if (number == SYS_bpf && (int)words[0] == BPF_RAW_TRACEPOINT_OPEN &&
	    attr->raw_tracepoint.name &&
	    !strncmp((char *)attr->raw_tracepoint.name, "sched_process_", 14))
		return eventfd(0, EFD_CLOEXEC);
	result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	if (number == SYS_bpf && (int)words[0] == BPF_OBJ_GET_INFO_BY_FD &&
	    attr->info.info_len == sizeof(struct bpf_prog_info))
		((struct bpf_prog_info *)attr->info.info)->recursion_misses = 1;
	return result;
}

// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/identity.h"

#include <sys/random.h>

#include "user/base/command_line.h"
#include "user/include/ringtrace.h"
#include "user/protocol/ipc/descriptors.h"

#ifdef __x86_64__
#define ARCHITECTURE "x64"
#else
#define ARCHITECTURE "arm64"
#endif

/* In UTF-16 it fills half of a reply. */
#define MAX_COMMAND_LINE (16 << 10)
#define PROCESS_INFO3_VERSION 1

static uint8_t cookie[16];

void rt_identity_renew(void)
{
	(void)!getrandom(cookie, sizeof(cookie), GRND_INSECURE);
}

void rt_identity_advertise(int fd)
{
	struct __attribute__((packed)) {
		char magic[sizeof(RT_IPC_ADVERTISE_MAGIC)];
		uint8_t cookie[sizeof(cookie)];
		uint64_t pid;
		uint16_t reserved;
	} greeting = { .magic = RT_IPC_ADVERTISE_MAGIC, .pid = getpid() };

	memcpy(greeting.cookie, cookie, sizeof(cookie));
	if (rt_ipc_send(fd, &greeting, sizeof(greeting), NULL, 0))
		shutdown(fd, SHUT_RDWR);
}

static void put_text(struct rt_buffer *reply, const char *text)
{
	rt_ipc_put_string(reply, text, strlen(text));
}

static void put_command_line(struct rt_buffer *reply)
{
	char line[MAX_COMMAND_LINE + 1];
	ssize_t size = rt_command_read("/proc/thread-self/cmdline", line, sizeof(line));

	put_text(reply, size > 0 ? line : program_invocation_name);
}

void rt_identity_describe(struct rt_buffer *reply, enum rt_ipc_command command)
{
	if (command == RT_IPC_PROCESS_INFO3)
		rt_put_uint(reply, PROCESS_INFO3_VERSION, sizeof(uint32_t));
	rt_put_uint(reply, getpid(), sizeof(uint64_t));
	rt_put(reply, cookie, sizeof(cookie));
	put_command_line(reply);
	put_text(reply, "Linux");
	put_text(reply, ARCHITECTURE);
	if (command == RT_IPC_PROCESS_INFO)
		return;
	put_text(reply, program_invocation_short_name);
	put_text(reply, RINGTRACE_VERSION);
	if (command == RT_IPC_PROCESS_INFO3)
		put_text(reply, "linux-" ARCHITECTURE);
}

// SPDX-License-Identifier: MIT
#include "user/session/recovery/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "user/base/spawn.h"
#include "user/base/system.h"
#include "user/base/unix_socket.h"
#include "user/protocol/ipc/descriptors.h"

extern const char _start[] __attribute__((weak, visibility("hidden"))); // NOLINT

static const char *const inherited[] = { "LD_LIBRARY_PATH", "RINGTRACE_DISABLE", "LOCALDOMAIN",
					 "RES_OPTIONS",	    "HOSTALIASES",	 "ASAN_OPTIONS",
					 "UBSAN_OPTIONS" };

static struct {
	const char *file; /* NULL if there is nothing to run */
	char folder[PATH_MAX], library[NAME_MAX + 3], secret[64];
	char *arguments[5];
	/* The secret, the inherited variables, and NULL. */
	char *environment[sizeof(inherited) / sizeof(*inherited) + 2];
	char variables[8192];
} command;

/* A forked child inherits it. */
static struct family {
	uint64_t name, secret;
	uid_t uid;
} family;

static void inherit_variables(void)
{
	char **next = command.environment, *at = command.variables;

	*next++ = command.secret;
	for (size_t i = 0; i < sizeof(inherited) / sizeof(*inherited); i++) {
		const char *value = secure_getenv(inherited[i]);
		size_t room = command.variables + sizeof(command.variables) - at;

		if (value && (size_t)snprintf(at, room, "%s=%s", inherited[i], value) < room) {
			*next++ = at;
			at += strlen(at) + 1;
		}
	}
}

/*
 * The loader runs libringtrace.so, which has an entry point for this, and preloads any other shared
 * object. Its list of preloads cannot hold every path, so that is relative.
 */
static const char *describe_loader(const char *object)
{
	char **argument = command.arguments + 1;
	Dl_info loader;

	if (!realpath(object, command.folder) || !dladdr((void *)_r_debug.r_ldbase, &loader))
		return NULL;
	snprintf(command.library, sizeof(command.library), ".%s", strrchr(command.folder, '/'));
	dirname(command.folder);
	if (!_start)
		*argument++ = "--preload";
	*argument++ = command.library;
	*argument = _start ? NULL : "/bin/true";
	return loader.dli_fname;
}

static void prepare(void)
{
	struct link_map *self;
	Dl_info info;

	inherit_variables();
	command.arguments[0] = RT_FINISHER_NAME;
	if (dladdr1(&command, &info, (void **)&self, RTLD_DL_LINKMAP) && *self->l_name)
		command.file = describe_loader(self->l_name);
	else if (!getauxval(AT_SECURE))
		command.file = "/proc/self/exe";
	if (getrandom(&family, 2 * sizeof(uint64_t), GRND_INSECURE) < 0)
		command.file = NULL;
}

void rt_finisher_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare);
}

bool rt_finisher_is_possible(void)
{
	return command.file;
}

static int spawn(int listener)
{
	snprintf(command.secret, sizeof(command.secret),
		 RT_FINISHER_VARIABLE "=" RINGTRACE_VERSION " %lx", family.secret);
	return rt_spawn(&(struct rt_helper){ command.file, command.arguments, command.environment,
					     command.folder, listener, RT_FINISHER_FD, true });
}

static struct sockaddr_un *family_address(struct sockaddr_un *address)
{
	rt_unix_address(address, true, RT_FINISHER_NAME "-%lx", family.name);
	return address;
}

/* Anybody can take the name once the finisher has gone. */
static int reach(void)
{
	struct sockaddr_un to;
	int fd = rt_unix_connect(family_address(&to), SOCK_SEQPACKET);
	uid_t user = fd < 0 ? 0 : rt_unix_peer(fd).uid;

	if (!user || user == family.uid || user == geteuid())
		return fd;
	close(fd);
	return -EPERM;
}

/* Connects before it starts the finisher, which ends as soon as it has no connection. */
static int start(void)
{
	struct sockaddr_un name;
	int listener, fd, err;

	while ((listener = rt_unix_listen(family_address(&name), SOCK_SEQPACKET, 0)) == -EADDRINUSE)
		family.name += getpid();
	if (listener < 0)
		return listener;
	family.uid = geteuid();
	fd = reach();
	err = fd < 0 ? 0 : spawn(listener);
	close(listener);
	if (err)
		close(fd);
	return err ?: fd;
}

int rt_finisher_call(struct rt_finisher_message *message, const int *fds, size_t count)
{
	int fd = reach(), err;

	/* Process 1 would adopt it, and takes it along when it dies. */
	if (fd < 0 && message->command == RT_FINISHER_WATCH && getpid() != 1)
		fd = start();
	if (fd < 0)
		return fd;
	message->secret = family.secret;
	err = rt_ipc_send(fd, message, sizeof(*message), fds, count);
	if (err)
		close(fd);
	return err ?: fd;
}

static bool is_finisher(pid_t pid)
{
	char path[32], name[16];

	if (getsid(pid) != pid)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	rt_read_line(path, name, sizeof(name));
	return !strncmp(name, RT_FINISHER_NAME, sizeof(name) - 1);
}

void rt_finisher_reap(void)
{
	siginfo_t child;

	while (getpid() == 1 && !waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) &&
	       child.si_pid && is_finisher(child.si_pid))
		waitpid(child.si_pid, NULL, WNOHANG);
}

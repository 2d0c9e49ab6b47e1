// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/ports.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/base/system.h"
#include "user/protocol/ipc/name.h"

#define VARIABLE "DOTNET_DiagnosticPorts"
#define FIRST_PAUSE (10 * RT_MS)
#define LONGEST_PAUSE (500 * RT_MS)

struct rt_port rt_ports[RT_MAX_PORTS];
unsigned rt_port_count;

static char folder[PATH_MAX];
static bool forked;
static bool opened_before; /* a program is held back at its start, and never again */

/* The program may change its folder. Returns the length that the whole path has. */
static size_t make_absolute(char *out, size_t size, struct rt_strview path)
{
	char here[PATH_MAX];

	if (*path.text == '/' || !getcwd(here, sizeof(here)))
		return snprintf(out, size, "%.*s", RT_STRVIEW(path));
	return snprintf(out, size, "%s/%.*s", here, RT_STRVIEW(path));
}

/*
 * A tool that starts a program names the port after itself, and resumes only that child. The
 * child's own children inherit the variable, and would wait for ever.
 */
static bool is_for_an_ancestor(const char *path)
{
	char tool[16];
	int end = 0;

	return sscanf(basename(path), "dotnet-%*[a-z]-%15[0-9]-%*[0-9]_%*[0-9].socket%n", tool,
		      &end) == 1 &&
	       end && strtol(tool, NULL, 10) != getppid();
}

/* Of two tags that disagree, the first counts. */
static void parse_tags(struct rt_port *port, struct rt_strview tags)
{
	bool has_type = false, has_mode = false;

	while (tags.length) {
		struct rt_strview tag = rt_strview_split(&tags, ",");

		if (rt_strview_in(tag, "listen,connect")) {
			port->listens |= !has_type && rt_strview_in(tag, "listen");
			has_type = true;
		} else if (rt_strview_in(tag, "suspend,nosuspend")) {
			port->suspended &= has_mode || rt_strview_in(tag, "suspend");
			has_mode = true;
		} else if (tag.length) {
			rt_log(RINGTRACE_WARNING,
			       VARIABLE
			       ": ignoring \"%.*s\"; give connect or listen, and suspend or nosuspend",
			       RT_STRVIEW(tag));
		}
	}
}

static void add_port(struct rt_strview entry)
{
	struct rt_port port = { .socket.address.sun_family = AF_UNIX, .suspended = !opened_before };
	char *to = port.socket.address.sun_path;
	size_t room = sizeof(port.socket.address.sun_path);
	struct rt_strview path = rt_strview_split(&entry, ",");

	if (!path.length)
		return;
	parse_tags(&port, entry);
	if (make_absolute(to, room, path) >= room || rt_port_count == RT_MAX_PORTS)
		rt_log(RINGTRACE_WARNING,
		       VARIABLE
		       ": ignoring %.*s; give at most %d ports, with paths of at most %zu bytes",
		       RT_STRVIEW(path), RT_MAX_PORTS - 1, room - 1);
	else if (!is_for_an_ancestor(to))
		rt_ports[rt_port_count++] = port;
}

void rt_ports_configure(void)
{
	struct rt_strview suspend =
		rt_strview(secure_getenv("DOTNET_DefaultDiagnosticPortSuspend") ?: "");
	const char *tmpdir = rt_ipc_folder();

	make_absolute(folder, sizeof(folder), (struct rt_strview){ tmpdir, strlen(tmpdir) });
	rt_ports_forget();
	forked = false;
	rt_ports->suspended = !opened_before && rt_strview_in(suspend, "1");
	for (struct rt_strview rest = rt_strview(secure_getenv(VARIABLE) ?: ""); rest.length;)
		add_port(rt_strview_split(&rest, ";"));
}

void rt_ports_forget(void)
{
	*rt_ports = (struct rt_port){ .listens = true };
	rt_port_count = 1;
	forked = true;
}

static bool open_port(struct rt_port *port)
{
	port->fd = -1;
	port->next_call = port->listens ? UINT64_MAX : 0;
	if (!port->listens)
		return true;
	port->fd = port == rt_ports ? rt_listen_in(&port->socket, folder, forked)
				    : rt_listen(&port->socket);
	port->suspended &= port->fd >= 0;
	return port->fd >= 0;
}

bool rt_ports_open(void)
{
	bool any = false;

	opened_before = true;
	for_each_port(port)
		any |= open_port(port);
	return any;
}

bool rt_ports_suspended(void)
{
	for_each_port(port)
		if (rt_atomic_load(&port->suspended, RELAXED))
			return true;
	return false;
}

void rt_ports_unlink(void)
{
	for_each_port(port)
		if (port->fd >= 0)
			rt_socket_file_unlink(&port->socket);
}

int rt_port_dial(struct rt_port *port)
{
	int fd = rt_unix_connect(&port->socket.address, SOCK_STREAM);

	port->next_call = UINT64_MAX;
	/* io_uring may not wait for a descriptor that is set not to block. */
	if (fd >= 0)
		fcntl(fd, F_SETFL, 0);
	return fd;
}

void rt_port_call_again(struct rt_port *port, bool at_once)
{
	if (port->listens)
		return;
	port->pause =
		at_once ? 0 : MIN(MAX(port->pause + port->pause / 4, FIRST_PAUSE), LONGEST_PAUSE);
	port->next_call = rt_now() + port->pause;
}

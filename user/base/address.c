// SPDX-License-Identifier: MIT
#include "user/base/address.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/unix_socket.h"

#define MAX_SOCKET_PATH 107
#define UNIX_FORM "unix: and a socket's path of at most 107 bytes, such as unix:/run/traces.sock"
#define TCP_FORM "a host and a port, such as tcp://traces.internal:4780 or tcp://[::1]:4780"

static bool take_prefix(struct rt_strview *word, const char *prefix)
{
	size_t length = strlen(prefix);

	if (word->length < length || strncasecmp(word->text, prefix, length) != 0)
		return false;
	word->text += length;
	word->length -= length;
	return true;
}

bool rt_is_stream(const char *name)
{
	struct rt_strview word = rt_strview(name);

	return take_prefix(&word, "unix:") || take_prefix(&word, "tcp://");
}

bool rt_is_upload(const char *name)
{
	struct rt_strview rest = rt_strview(name);

	return strstr(name, "://") &&
	       rt_strview_in(rt_strview_split(&rest, ":"),
			     "http,https,s3,pyroscope+http,pyroscope+https,otlp+http,otlp+https");
}

static void add(struct rt_remote *remote, const void *address, socklen_t size)
{
	remote->endpoints[remote->count].size = size;
	memcpy(&remote->endpoints[remote->count++], address, size);
}

static const char *parse_unix(struct rt_remote *remote, struct rt_strview path)
{
	struct rt_sockaddr *address = remote->endpoints;
	bool abstract;

	take_prefix(&path, "//");
	abstract = take_prefix(&path, "@");
	address->size = rt_unix_address(&address->local, abstract, "%.*s", RT_STRVIEW(path));
	remote->count = address->size && (abstract || path.length);
	return remote->count ? NULL : UNIX_FORM;
}

static void take_numeric_host(struct rt_remote *remote, uint16_t port)
{
	struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

	if (inet_pton(AF_INET, remote->host, &four.sin_addr) == 1)
		add(remote, &four, sizeof(four));
	else if (inet_pton(AF_INET6, remote->host, &six.sin6_addr) == 1)
		add(remote, &six, sizeof(six));
	if (remote->count)
		*remote->host = '\0';
}

static const char *parse_tcp(struct rt_remote *remote, struct rt_strview rest, unsigned least_port)
{
	bool bracketed = take_prefix(&rest, "[");
	size_t host = strcspn(rest.text, bracketed ? "]" : ":/@ "), digits;
	const char *port = rest.text + host + bracketed, *end = rest.text + rest.length;
	unsigned long number;

	if (!host || host >= sizeof(remote->host) || port >= end || *port++ != ':')
		return TCP_FORM;
	digits = strspn(port, "0123456789");
	number = strtoul(port, NULL, 10);
	if (!digits || number < least_port || number > UINT16_MAX ||
	    port + digits + (port[digits] == '/') != end)
		return TCP_FORM;
	memcpy(remote->host, rest.text, host);
	snprintf(remote->port, sizeof(remote->port), "%hu", (uint16_t)number);
	take_numeric_host(remote, number);
	return NULL;
}

const char *rt_remote_parse(struct rt_remote *remote, const char *name)
{
	struct rt_strview word = rt_strview(name);

	*remote = (struct rt_remote){ 0 };
	if (take_prefix(&word, "unix:"))
		return parse_unix(remote, word);
	return take_prefix(&word, "tcp://") ? parse_tcp(remote, word, 1) : TCP_FORM;
}

const char *rt_remote_parse_local(struct rt_remote *remote, const char *name)
{
	struct rt_strview word = rt_strview(name);
	char whole[32];

	*remote = (struct rt_remote){ 0 };
	if (take_prefix(&word, "unix:"))
		return parse_unix(remote, word);
	if (!take_prefix(&word, "tcp://") && (take_prefix(&word, ":") || !strchr(name, ':'))) {
		snprintf(whole, sizeof(whole), "127.0.0.1:%.*s", RT_STRVIEW(word));
		word = rt_strview(whole);
	}
	return parse_tcp(remote, word, 0)
		       ? "HOST:PORT, as in 127.0.0.1:4780 or [::1]:4780, or unix:PATH"
		       : NULL;
}

int rt_remote_resolve(struct rt_remote *remote)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, *all;
	int err = getaddrinfo(remote->host, remote->port, &hints, &all);

	if (err)
		return err;
	remote->count = 0;
	for (const struct addrinfo *each = all; each && remote->count < RT_MAX_ADDRESSES;
	     each = each->ai_next)
		add(remote, each->ai_addr, each->ai_addrlen);
	freeaddrinfo(all);
	return 0;
}

struct rt_strview rt_without_line_end(const char *text)
{
	size_t length = strlen(text);

	while (length && strchr("\r\n", text[length - 1]))
		length--;
	return (struct rt_strview){ text, length };
}

char *rt_absolute(const char *name)
{
	struct rt_strview path = rt_strview(name);
	bool socket = take_prefix(&path, "unix:"), stays;
	char folder[PATH_MAX], *joined;

	if (!socket)
		path = rt_without_line_end(name);
	stays = strchr(socket ? "/@" : "/", *path.text) || strstr(name, "://") ||
		!getcwd(folder, sizeof(folder)) ||
		(socket ? strlen(folder) + path.length >= MAX_SOCKET_PATH
			: path.length == 1 && *name == '-');
	return asprintf(&joined, "%s%s%s%.*s", socket ? "unix:" : "", stays ? "" : folder,
			stays ? "" : "/", RT_STRVIEW(path)) < 0
		       ? NULL
		       : joined;
}

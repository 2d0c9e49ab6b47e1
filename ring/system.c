// SPDX-License-Identifier: MIT
#include "ring/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/layout.h"

ssize_t ring_read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (length < 0)
		length = -errno;
	if (fd >= 0)
		close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length;
}

size_t ring_read_line(const char *path, char *line, size_t size)
{
	ring_read_file(path, line, size);
	*strchrnul(line, '\n') = '\0';
	return strlen(line);
}

static ssize_t read_stream(void *fd, char *data, size_t size)
{
	return read((int)(intptr_t)fd, data, size);
}

static int close_stream(void *fd)
{
	return close((int)(intptr_t)fd);
}

FILE *ring_open_stream(int folder, const char *path)
{
	cookie_io_functions_t calls = { .read = read_stream, .close = close_stream };
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fopencookie((void *)(intptr_t)fd, "r", calls);

	if (!stream && fd >= 0)
		close(fd);
	return stream;
}

void ring_bell_arm(uint32_t *bell)
{
	ring_store(bell, 1, RELAXED);
	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with ring_bell_ring() */
}

void ring_bell_sleep(uint32_t *bell, uint64_t ns)
{
	struct timespec timeout = { (time_t)(ns / RING_SECOND), (long)(ns % RING_SECOND) };
	int saved_errno = errno;

	syscall(SYS_futex, bell, FUTEX_WAIT, 1, &timeout);
	errno = saved_errno;
}

void ring_bell_ring(uint32_t *bell)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with ring_bell_arm() */
	if (ring_load(bell, RELAXED) && __atomic_exchange_n(bell, 0, __ATOMIC_RELAXED))
		syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX);
}

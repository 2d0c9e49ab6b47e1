// SPDX-License-Identifier: MIT
#include "user/base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/atomic.h"

ssize_t rt_read_file(const char *path, char *text, size_t size)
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

size_t rt_read_line(const char *path, char *line, size_t size)
{
	rt_read_file(path, line, size);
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

FILE *rt_open_stream(int folder, const char *path)
{
	cookie_io_functions_t calls = { .read = read_stream, .close = close_stream };
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fopencookie((void *)(intptr_t)fd, "r", calls);

	if (!stream && fd >= 0)
		close(fd);
	return stream;
}

uint64_t rt_file_size_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

int rt_resize_file(int fd, uint64_t size)
{
	return size > rt_file_size_limit() ? -EFBIG : ftruncate(fd, (off_t)size) ? -errno : 0;
}

int rt_memory_file(uint64_t size)
{
	int fd = memfd_create("ringtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int err = fd < 0 ? -errno : rt_resize_file(fd, size);

	if (err && fd >= 0)
		close(fd);
	return err ?: fd;
}

/* An mmap() with MAP_FIXED that fails may leave a hole. */
int rt_map_over(void *start, size_t size, int fd)
{
	void *file = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	int err;

	if (file == MAP_FAILED)
		return -errno;
	if (mremap(file, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED)
		return 0;
	err = -errno;
	munmap(file, size);
	return err;
}

void rt_bell_arm(uint32_t *bell)
{
	rt_atomic_store(bell, 1, RELAXED);
	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with rt_bell_ring() */
}

void rt_bell_sleep(uint32_t *bell, uint64_t ns)
{
	struct timespec timeout = { (time_t)(ns / RT_SECOND), (long)(ns % RT_SECOND) };
	RT_KEEP_ERRNO;

	syscall(SYS_futex, bell, FUTEX_WAIT, 1, &timeout);
}

void rt_bell_ring(uint32_t *bell)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with rt_bell_arm() */
	if (rt_atomic_load(bell, RELAXED) && __atomic_exchange_n(bell, 0, __ATOMIC_RELAXED))
		syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX);
}

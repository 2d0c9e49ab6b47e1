// SPDX-License-Identifier: MIT
/* Preloaded, it stands before the calls that can run out of something, and fails them by plan. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/faults/plan.h"

#define REAL(name)                                                        \
	({                                                                \
		static typeof(name) *real;                                \
		real ?: (real = (typeof(name) *)dlsym(RTLD_NEXT, #name)); \
	})

#define WRAP(kind, err, failure, type, name, parameters, arguments)       \
	type name parameters                                              \
	{                                                                 \
		return fails(kind, err) ? failure : REAL(name) arguments; \
	}
#define WRAP_ALLOCATE(name, ...) WRAP(ALLOCATE, ENOMEM, NULL, void *, name, __VA_ARGS__)
#define WRAP_OPEN(name, ...) WRAP(OPEN, EMFILE, -1, int, name, __VA_ARGS__)
#define WRAP_STORE(name, ...) WRAP(WRITE, ENOSPC, -1, int, name, __VA_ARGS__)

/* clang-format off */
WRAP_ALLOCATE(calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATE(realloc, (void *old, size_t size), (old, size))

WRAP_OPEN(socket, (int domain, int type, int protocol), (domain, type, protocol))
WRAP_OPEN(socketpair, (int domain, int type, int protocol, int fds[2]), (domain, type, protocol, fds))
WRAP_OPEN(accept4, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags), (fd, from, size, flags))
WRAP_OPEN(pipe2, (int fds[2], int flags), (fds, flags))
WRAP_OPEN(memfd_create, (const char *name, unsigned flags), (name, flags))
WRAP_OPEN(mkostemp, (char *pattern, int flags), (pattern, flags))
WRAP_OPEN(eventfd, (unsigned count, int flags), (count, flags))
WRAP_OPEN(epoll_create1, (int flags), (flags))
WRAP_OPEN(signalfd, (int fd, const sigset_t *mask, int flags), (fd, mask, flags))
WRAP(OPEN, EMFILE, NULL, FILE *, fopen, (const char *path, const char *mode), (path, mode))
WRAP(OPEN, EMFILE, NULL, DIR *, opendir, (const char *path), (path))

WRAP_STORE(fsync, (int fd), (fd))
WRAP_STORE(mkdir, (const char *path, mode_t mode), (path, mode))
WRAP_STORE(rename, (const char *from, const char *to), (from, to))
WRAP_STORE(renameat2, (int in, const char *from, int into, const char *to, unsigned flags),
	   (in, from, into, to, flags))
WRAP(WRITE, ENOSPC, ENOSPC, int, posix_fallocate, (int fd, off_t at, off_t size), (fd, at, size))

WRAP(SEND, ENOBUFS, -1, int, connect, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size))
WRAP(SEND, ENOBUFS, -1, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags),
     (fd, message, flags))

WRAP(THREAD, EAGAIN, -1, pid_t, fork, (void), ())
WRAP(THREAD, EAGAIN, EAGAIN, int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *context),
     (thread, how, run, context))
/* clang-format on */

static __thread bool has_freed __attribute__((tls_model("initial-exec")));

void free(void *block)
{
	static typeof(free) *real;
	static volatile bool looking; /* dlsym() frees its last error */

	if (!real && !looking) {
		looking = true;
		real = REAL(free);
	}
	has_freed |= block != NULL;
	if (real)
		real(block);
}

/* As with glibc's, a block that was just freed is there for a thread-local variable. */
void *malloc(size_t size)
{
	bool safe = has_freed && size <= 16 && is_in_loader(__builtin_return_address(0));

	has_freed = false;
	return !safe && fails(ALLOCATE, ENOMEM) ? NULL : REAL(malloc)(size);
}

/* It fails as a whole, since glibc's own handling of faults is not ours to test. */
void *dlopen(const char *path, int flags)
{
	bool failing = fails(OPEN, EMFILE);
	void *library;

	spared++;
	library = REAL(dlopen)(failing ? "/dev/null" : path, flags);
	spared--;
	return library;
}

int ftruncate(int fd, off_t size)
{
	struct stat file;

	return !fstat(fd, &file) && size > file.st_size && fails(WRITE, ENOSPC)
		       ? -1
		       : REAL(ftruncate)(fd, size);
}

/* The leak checker calls it as each thread starts, and cannot do without it. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
	int err;

	spared++;
	err = REAL(pthread_getattr_np)(thread, attributes);
	spared--;
	return err;
}

/* An argument that was not passed is garbage, which the call does not look at. */
static void take_arguments(va_list list, long *arguments, size_t count)
{
	while (count--)
		*arguments++ = va_arg(list, long);
}

#define REST(last, count)                  \
	long rest[count];                  \
	va_list list;                      \
	va_start(list, last);              \
	take_arguments(list, rest, count); \
	va_end(list)

int open(const char *path, int flags, ...)
{
	REST(flags, 1);
	return fails(OPEN, EMFILE) ? -1 : REAL(open)(path, flags, *rest);
}

int openat(int folder, const char *path, int flags, ...)
{
	REST(flags, 1);
	return fails(OPEN, EMFILE) ? -1 : REAL(openat)(folder, path, flags, *rest);
}

int fcntl(int fd, int command, ...)
{
	REST(command, 1);
	return command == F_DUPFD_CLOEXEC && fails(OPEN, EMFILE) ? -1
								 : REAL(fcntl)(fd, command, *rest);
}

long syscall(long number, ...)
{
	REST(number, 6);
	if ((number == SYS_perf_event_open || number == SYS_pidfd_open) && fails(OPEN, EMFILE))
		return -1;
	if (number == SYS_bpf && fails(MAP, ENOMEM))
		return -1;
	return REAL(syscall)(number, rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]);
}

static void count_pages(size_t size, int sign)
{
	int64_t pages = (size + getpagesize() - 1) / getpagesize();

	__atomic_fetch_add(&mapped_pages, sign * pages, __ATOMIC_RELAXED);
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
	void *pages = fails(MAP, ENOMEM) ? MAP_FAILED
					 : REAL(mmap)(address, size, access, flags, fd, offset);

	if (pages != MAP_FAILED && !(flags & MAP_FIXED))
		count_pages(size, 1);
	/* How rings are given up. If it fails they stay, as unmapping them could kill a writer. */
	if (flags & MAP_FIXED && flags & MAP_ANONYMOUS)
		count_pages(size, -1);
	return pages;
}

typeof(mmap) mmap64 __attribute__((alias("mmap")));

void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	void *pages;

	va_start(rest, flags);
	pages = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
	va_end(rest);
	pages = fails(MAP, ENOMEM) ? MAP_FAILED : REAL(mremap)(old, old_size, size, flags, pages);
	if (pages != MAP_FAILED) {
		count_pages(old_size, -1);
		count_pages(size, 1);
	}
	return pages;
}

int munmap(void *pages, size_t size)
{
	count_pages(size, -1);
	return REAL(munmap)(pages, size);
}

/* A transfer counts twice: it can fail, or move half of its bytes so that the next one fails. */
static bool transfer_fails(enum kind kind, size_t *size)
{
	static __thread bool torn __attribute__((tls_model("initial-exec")));
	int err = kind == WRITE ? ENOSPC : ECONNRESET;

	if (torn || fails(kind, err)) {
		torn = false;
		errno = err;
		return true;
	}
	torn = *size > 1 && fails(kind, err);
	*size >>= torn;
	return false;
}

ssize_t write(int fd, const void *data, size_t size)
{
	return transfer_fails(WRITE, &size) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	return transfer_fails(WRITE, &size) ? -1 : REAL(pwrite)(fd, data, size, offset);
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
	return transfer_fails(SEND, &size) ? -1 : REAL(send)(fd, data, size, flags);
}

int io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags)
{
	int err = fails(MAP, ENOMEM) ? -ENOMEM : REAL(io_uring_queue_init)(entries, ring, flags);

	__atomic_fetch_add(&open_rings, !err, __ATOMIC_RELAXED);
	return err;
}

void io_uring_queue_exit(struct io_uring *ring)
{
	__atomic_fetch_sub(&open_rings, 1, __ATOMIC_RELAXED);
	REAL(io_uring_queue_exit)(ring);
}

/* The call can fail, or the kernel fails the request, whose descriptor is taken away. */
int io_uring_submit(struct io_uring *ring)
{
	struct io_uring_sqe *sqe = &ring->sq.sqes[ring->sq.sqe_head & *ring->sq.kring_mask];
	enum kind kind = sqe->opcode == IORING_OP_SEND ? SEND : WRITE;
	size_t size = sqe->len;

	if (fails(kind, EAGAIN))
		return -EAGAIN;
	if (size && transfer_fails(kind, &size))
		sqe->fd = -1;
	sqe->len = size;
	return REAL(io_uring_submit)(ring);
}

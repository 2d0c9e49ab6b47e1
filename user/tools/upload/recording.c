// SPDX-License-Identifier: MIT
#include "user/tools/upload/recording.h"

#include <envz.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* The file's start. NAME=VALUE\0 pairs follow, and then what is carried. */
struct header {
	struct rt_segment_progress progress;
	uint64_t variable_bytes, carried_bytes;
};

static const char *file_of(char file[NAME_MAX], const char *name)
{
	snprintf(file, NAME_MAX, ".%.*s.state", (int)strcspn(name, "."), name);
	return file;
}

/* Unlike flock(), this kind of lock can be asked about without being taken. */
static int open_locked(int folder, const char *name)
{
	char file[NAME_MAX];
	struct stat status;

	for (;;) {
		int fd = openat(folder, file_of(file, name),
				O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd < 0)
			return -errno;
		if (fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) ||
		    fstat(fd, &status)) {
			int err = -errno;

			close(fd);
			return err;
		}
		if (status.st_nlink)
			return fd;
		close(fd); /* it was deleted between our open and our lock */
	}
}

static bool read_part(int fd, struct rt_buffer *part, uint64_t offset, uint64_t size)
{
	if (size && size <= RT_RECORDING_MAX_SIZE && rt_buffer_extend(part, size) &&
	    pread(fd, part->data, size, (off_t)offset) == (ssize_t)size)
		return true;
	rt_buffer_clear(part);
	return false;
}

/* False without a header. Any other part that is cut short is done without. */
static bool load(struct rt_recording *recording)
{
	struct rt_buffer *variables = &recording->variables;
	struct header header;

	if (pread(recording->fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	recording->progress = header.progress;
	if (read_part(recording->fd, variables, sizeof(header), header.variable_bytes))
		variables->data[variables->size - 1] = '\0';
	read_part(recording->fd, &recording->carried, sizeof(header) + header.variable_bytes,
		  header.carried_bytes);
	return true;
}

bool rt_recording_open(struct rt_recording *recording, int folder, const char *name)
{
	int fd = open_locked(folder, name);

	if (fd == -EAGAIN)
		return false;
	*recording = (struct rt_recording){ .fd = fd };
	snprintf(recording->name, sizeof(recording->name), "%.*s", (int)strcspn(name, "."), name);
	if (fd >= 0 && !load(recording))
		rt_recording_carry(recording, &recording->carried); /* gives it a header */
	return true;
}

void rt_recording_close(struct rt_recording *recording)
{
	if (*recording->name && recording->fd >= 0)
		close(recording->fd);
	rt_buffer_free(&recording->variables);
	rt_buffer_free(&recording->carried);
	*recording = (struct rt_recording){ 0 };
}

bool rt_recording_has(const struct rt_recording *recording, const char *segment)
{
	size_t length = strlen(recording->name);

	return !strncmp(segment, recording->name, length) && segment[length] == '.';
}

bool rt_recording_is_locked(int folder, const char *name)
{
	struct flock lock = { .l_type = F_WRLCK };
	char file[NAME_MAX];
	int fd = openat(folder, file_of(file, name), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	bool locked = fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

void rt_recording_delete(int folder, const char *name)
{
	int fd = open_locked(folder, name);

	if (fd < 0)
		return;
	unlinkat(folder, file_of((char[NAME_MAX]){ 0 }, name), 0);
	close(fd);
}

/* No secret and no address is stored: a corrected one must apply to the segments that wait. */
void rt_recording_keep_names(struct rt_recording *recording)
{
	static const char *const names[] = { "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES",
					     "PYROSCOPE_APPLICATION_NAME", NULL };
	struct rt_buffer *variables = &recording->variables;

	for (const char *const *name = names; *name; name++) {
		const char *value = getenv(*name) ?: "";

		rt_put(variables, *name, strlen(*name));
		rt_put(variables, "=", 1);
		rt_put(variables, value, strlen(value) + 1);
	}
	if (variables->failed)
		rt_buffer_clear(variables);
	rt_recording_carry(recording, &(struct rt_buffer){ 0 });
}

const char *rt_recording_variable(const struct rt_recording *recording, const char *name)
{
	const struct rt_buffer *stored = &recording->variables;

	return envz_get((char *)stored->data, stored->size, name) ?: getenv(name) ?: "";
}

void rt_recording_carry(struct rt_recording *recording, const struct rt_buffer *bytes)
{
	struct header header = { recording->progress, recording->variables.size,
				 bytes->failed ? 0 : bytes->size };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { recording->variables.data, header.variable_bytes },
				 { bytes->data, header.carried_bytes } };
	ssize_t written = recording->fd < 0 ? -1 : pwritev(recording->fd, parts, 3, 0);

	if (written > 0)
		(void)!ftruncate(recording->fd, written);
}

/* Not synced: if the machine fails, a request may be sent twice, but none is left out. */
void rt_recording_save(const struct rt_recording *recording)
{
	if (recording->fd >= 0)
		(void)!pwrite(recording->fd, &recording->progress, sizeof(recording->progress), 0);
}

// SPDX-License-Identifier: MIT
#include "user/tools/collector/segment.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/write/cut.h"
#include "user/base/cursor.h"
#include "user/base/dict.h"
#include "user/session/outputs/packer.h"
#include "user/tools/collector/ingest_result.h"
#include "user/trace/reader/source.h"

#define PASSES 4
#define CHUNK (512 << 10) /* a frame, and as much as zstd looks back at its fastest */
#define WINDOW_LOG 23

struct pass {
	struct rt_source *source;
	uint8_t *chunk;
	size_t size; /* of @chunk; only the last is short of CHUNK */
	int result;  /* anything but 0 ends the pass */
};

static sem_t idle_passes;

static __attribute__((constructor)) void count_passes(void)
{
	sem_init(&idle_passes, 0, PASSES);
}

bool rt_segment_is_packed(int fd)
{
	uint32_t magic;

	return pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) && rt_is_zstd_magic(magic);
}

static struct pass begin_pass(int fd)
{
	struct pass pass = { .size = CHUNK };

	TEMP_FAILURE_RETRY(sem_wait(&idle_passes));
	lseek(fd, 0, SEEK_SET);
	pass.chunk = malloc(CHUNK);
	pass.result = pass.chunk ? rt_source_open_fd(&pass.source, fd) : -ENOMEM;
	if (!pass.result)
		rt_source_limit_window(pass.source, WINDOW_LOG);
	return pass;
}

/* Any other error stays an errno, as it is the fault of our disk. */
static int compression_fault(const struct rt_source *source)
{
	int err = rt_source_fault(source);

	if (err == -EFBIG)
		return RT_WINDOW_TOO_LARGE;
	return err == -EBADMSG ? RT_DAMAGED : err == -ENODATA ? RT_UNFINISHED : 0;
}

static bool next_chunk(struct pass *pass)
{
	ssize_t got;

	if (pass->result || pass->size < CHUNK)
		return false;
	for (pass->size = 0; pass->size < CHUNK; pass->size += got) {
		got = rt_source_read(pass->source, pass->chunk + pass->size, CHUNK - pass->size);
		if (got <= 0)
			return !(pass->result = compression_fault(pass->source) ?: (int)got);
	}
	return true;
}

static int end_pass(struct pass *pass)
{
	rt_source_close(pass->source);
	free(pass->chunk);
	sem_post(&idle_passes);
	return pass->result;
}

static ssize_t read_memory(void *context, void *data, size_t size)
{
	struct rt_cursor *in = context;

	size = MIN(size, rt_cursor_left(in));
	memcpy(data, rt_take(in, size).at, size);
	return size;
}

int rt_segment_header(const uint8_t *data, size_t size, struct nt_reader **reader)
{
	struct rt_cursor in = rt_cursor(data, size);

	*reader = nt_reader_open(&(struct nt_source){ .read = read_memory, .context = &in });
	if (!*reader)
		return -ENOMEM;
	return nt_reader_status(*reader)->ending == NT_REFUSED ? RT_NOT_A_TRACE : RT_SOUND;
}

/* Only our own version of the format can be followed to its end. */
static bool can_follow(struct pass *pass)
{
	struct nt_reader *reader;
	bool ours;

	pass->result = rt_segment_header(pass->chunk, pass->size, &reader);
	ours = !pass->result && nt_reader_header(reader)->version == NT_FORMAT_VERSION;
	nt_reader_close(reader);
	return ours;
}

static void follow(struct pass *pass, struct nt_cut *cut)
{
	if (nt_cut_follow(cut, pass->chunk, pass->size) < pass->size || cut->damaged)
		pass->result = RT_DAMAGED;
}

int rt_segment_check(int fd, uint64_t limit)
{
	struct pass pass = begin_pass(fd);
	struct nt_cut cut = { 0 };
	bool followed = false;

	for (uint64_t size = 0; next_chunk(&pass); size += pass.size) {
		followed = size ? followed : can_follow(&pass);
		if (!pass.result && size + pass.size > limit)
			pass.result = RT_UNPACKS_TOO_LARGE;
		else if (followed)
			follow(&pass, &cut);
	}
	return end_pass(&pass) ?: followed && !cut.ended ? RT_UNFINISHED : RT_SOUND;
}

static int hash_trace(int fd, uint64_t *hash)
{
	struct pass pass = begin_pass(fd);

	while (next_chunk(&pass))
		*hash = rt_hash(pass.chunk, pass.size, *hash);
	return end_pass(&pass);
}

int rt_segment_compare(int fd, int other)
{
	uint64_t one = 0, two = 0;
	int result = hash_trace(fd, &one) ?: hash_trace(other, &two);

	if (result < 0)
		return result;
	return !result && one == two ? RT_STORED_BEFORE : RT_DIFFERENT;
}

int rt_segment_pack(int fd, int to)
{
	struct pass pass = begin_pass(fd);
	struct rt_packer packer = { 0 };

	while (next_chunk(&pass))
		pass.result = rt_pack_to(&packer, to, pass.chunk, pass.size, RT_PACK_FAST);
	rt_packer_free(&packer);
	return end_pass(&pass);
}

int rt_segment_mend(int fd, const char *cause)
{
	struct pass pass = begin_pass(fd);
	struct nt_cut cut = { 0 };

	while (next_chunk(&pass))
		follow(&pass, &cut);
	if (end_pass(&pass) < 0 || (!pass.result && cut.ended))
		return pass.result;
	if (!cut.whole)
		return RT_NOT_A_TRACE;
	return nt_cut_mend(&cut, fd, cause) ?: RT_UNFINISHED;
}

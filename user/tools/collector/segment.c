// SPDX-License-Identifier: MIT
#include "user/tools/collector/segment.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "nettrace/write/cut.h"
#include "user/base/cursor.h"
#include "user/base/dict.h"
#include "user/base/files.h"
#include "user/tools/collector/ingest_result.h"
#include "user/trace/reader/source.h"

#define PASSES 4
#define CHUNK (128 << 10)
#define WINDOW_LOG 23
#define LEVEL 1

struct pass {
	_Atomic bool busy;
	ZSTD_DCtx *unpacker;
	ZSTD_CCtx *packer;
	uint8_t packed[CHUNK];
	uint8_t plain[CHUNK];
};

/* Takes a trace's next CHUNK bytes, or its last ones. Anything but 0 ends the pass. */
typedef int take_fn(struct pass *pass, size_t size, void *context);

static struct pass passes[PASSES];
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

static int read_plain(struct pass *pass, int fd, take_fn *take, void *context)
{
	for (off_t offset = 0;; offset += CHUNK) {
		ssize_t size = pread(fd, pass->plain, CHUNK, offset);
		int result = size < 0 ? -errno : take(pass, size, context);

		if (result || size < CHUNK)
			return result;
	}
}

static int unpacking_error(size_t code)
{
	if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
		return -ENOMEM;
	return ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge
		       ? RT_WINDOW_TOO_LARGE
		       : RT_DAMAGED;
}

static int read_packed(struct pass *pass, int fd, take_fn *take, void *context)
{
	ZSTD_inBuffer in = { pass->packed, 0, 0 };
	ZSTD_outBuffer out = { pass->plain, CHUNK, 0 };
	size_t wanted = 0;
	int result = 0;

	/* zstd keeps a frame's last byte in its input until all of the frame has come out. */
	for (off_t offset = 0; !result;) {
		if (in.pos == in.size) {
			ssize_t size = pread(fd, pass->packed, CHUNK, offset);

			if (size <= 0)
				return size	? -errno
				       : wanted ? RT_UNFINISHED
						: take(pass, out.pos, context);
			in = (ZSTD_inBuffer){ pass->packed, size, 0 };
			offset += size;
		}
		wanted = ZSTD_decompressStream(pass->unpacker, &out, &in);
		if (ZSTD_isError(wanted))
			return unpacking_error(wanted);
		if (out.pos == CHUNK) {
			result = take(pass, CHUNK, context);
			out.pos = 0;
		}
	}
	return result;
}

static int prepare(struct pass *pass)
{
	pass->unpacker = pass->unpacker ?: ZSTD_createDCtx();
	pass->packer = pass->packer ?: ZSTD_createCCtx();
	if (!pass->unpacker || !pass->packer)
		return -ENOMEM;
	ZSTD_DCtx_reset(pass->unpacker, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(pass->unpacker, ZSTD_d_windowLogMax, WINDOW_LOG);
	ZSTD_CCtx_reset(pass->packer, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(pass->packer, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(pass->packer, ZSTD_c_checksumFlag, 1);
	return 0;
}

/* Waits for an idle pass, and takes the first, whose memory is the likeliest to be in use already.
 */
static int pass_over(int fd, take_fn *take, void *context)
{
	struct pass *pass = passes;
	int result;

	TEMP_FAILURE_RETRY(sem_wait(&idle_passes));
	while (atomic_exchange(&pass->busy, true))
		pass = &passes[(pass - passes + 1) % PASSES];
	result = prepare(pass)
			 ?: (rt_segment_is_packed(fd) ? read_packed : read_plain)(pass, fd, take,
										  context);
	pass->busy = false;
	sem_post(&idle_passes);
	return result;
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

struct check {
	uint64_t size, limit;
	unsigned version;
	struct nt_cut cut;
};

static int check_header(struct check *check, const uint8_t *data, size_t size)
{
	struct nt_reader *reader;
	int result = rt_segment_header(data, size, &reader);

	if (!result)
		check->version = nt_reader_header(reader)->version;
	nt_reader_close(reader);
	return result;
}

static int check_chunk(struct pass *pass, size_t size, void *context)
{
	struct check *check = context;
	int result = check->size ? RT_SOUND : check_header(check, pass->plain, size);

	check->size += size;
	if (result)
		return result;
	if (check->size > check->limit)
		return RT_UNPACKS_TOO_LARGE;
	if (check->version != NT_FORMAT_VERSION)
		return RT_SOUND;
	if (nt_cut_follow(&check->cut, pass->plain, size) < size || check->cut.damaged)
		return RT_DAMAGED;
	return size < CHUNK && !check->cut.ended ? RT_UNFINISHED : RT_SOUND;
}

int rt_segment_check(int fd, uint64_t limit)
{
	return pass_over(fd, check_chunk, &(struct check){ .limit = limit });
}

static int hash_chunk(struct pass *pass, size_t size, void *context)
{
	uint64_t *hash = context;

	*hash = rt_hash(pass->plain, size, *hash);
	return 0;
}

int rt_segment_compare(int fd, int other)
{
	uint64_t one = 0, two = 0;
	int result = pass_over(fd, hash_chunk, &one) ?: pass_over(other, hash_chunk, &two);

	if (result < 0)
		return result;
	return !result && one == two ? RT_STORED_BEFORE : RT_DIFFERENT;
}

static int pack_chunk(struct pass *pass, size_t size, void *to)
{
	ZSTD_EndDirective mode = size < CHUNK ? ZSTD_e_end : ZSTD_e_continue;
	ZSTD_inBuffer in = { pass->plain, size, 0 };
	size_t left;
	int err;

	do {
		ZSTD_outBuffer out = { pass->packed, CHUNK, 0 };

		left = ZSTD_compressStream2(pass->packer, &out, &in, mode);
		err = ZSTD_isError(left) ? -ENOMEM : rt_write_all(*(int *)to, out.dst, out.pos);
	} while (!err && (in.pos < in.size || (mode == ZSTD_e_end && left)));
	return err;
}

int rt_segment_pack(int fd, int to)
{
	return pass_over(fd, pack_chunk, &to);
}

static int follow_chunk(struct pass *pass, size_t size, void *cut)
{
	return nt_cut_follow(cut, pass->plain, size) < size ? RT_DAMAGED : RT_SOUND;
}

int rt_segment_mend(int fd, const char *cause)
{
	struct nt_cut cut = { 0 };
	int err = pass_over(fd, follow_chunk, &cut);

	if (err < 0 || (!err && cut.ended && !cut.damaged))
		return err;
	if (!cut.whole)
		return RT_NOT_A_TRACE;
	return nt_cut_mend(&cut, fd, cause) ?: RT_UNFINISHED;
}

// SPDX-License-Identifier: MIT
#include "user/session/outputs/packer.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include "nettrace/write/cut.h"
#include "user/base/atomic.h"
#include "user/base/files.h"
#include "user/base/log.h"

#define LIBRARY "libzstd.so.1"
/* RFC 8878: the magic, no content size or checksum, and a window of one block. */
#define STORED_START "\x28\xb5\x2f\xfd\x00\x38"
#define BLOCK_HEADER 3

static const struct zstd {
	typeof(ZSTD_createCCtx) *create;
	typeof(ZSTD_freeCCtx) *free;
	typeof(ZSTD_CCtx_setParameter) *set;
	typeof(ZSTD_compress2) *compress;
} * loaded;
static bool tried;

void rt_packer_load(void)
{
	void *library = rt_atomic_load(&loaded, ACQUIRE) ? NULL : dlopen(LIBRARY, RTLD_NOW);
	struct zstd *zstd = library ? malloc(sizeof(*zstd)) : NULL;

	if (zstd)
		*zstd = (struct zstd){ dlsym(library, "ZSTD_createCCtx"),
				       dlsym(library, "ZSTD_freeCCtx"),
				       dlsym(library, "ZSTD_CCtx_setParameter"),
				       dlsym(library, "ZSTD_compress2") };
	/* The last of them is the newest, from zstd 1.4. */
	if (!zstd || !zstd->compress ||
	    !__atomic_compare_exchange_n(&loaded, &(const struct zstd *){ NULL }, zstd, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		free(zstd);
	rt_atomic_store(&tried, true, RELEASE);
}

static const struct zstd *get_zstd(void)
{
	if (!rt_atomic_load(&tried, ACQUIRE))
		rt_packer_load();
	return rt_atomic_load(&loaded, ACQUIRE);
}

int rt_packer_check(const char *name)
{
	if (get_zstd())
		return 0;
	return rt_fail(-ELIBACC,
		       "cannot write %.500s, as " LIBRARY
		       " cannot be loaded; install zstd's library, or leave out .zst",
		       name);
}

void rt_packer_free(struct rt_packer *packer)
{
	if (packer->context)
		get_zstd()->free(packer->context);
	rt_buffer_free(&packer->frame);
	packer->context = NULL;
}

void rt_put_stored(struct rt_buffer *out, const void *data, size_t size)
{
	size_t done = 0;

	rt_put(out, STORED_START, RT_STORED_HEAD - BLOCK_HEADER);
	do {
		size_t part = MIN(size - done, ZSTD_BLOCKSIZE_MAX);

		/* The lowest bit marks the last block. */
		rt_put_uint(out, part << 3 | (done + part == size), BLOCK_HEADER);
		rt_put(out, (const uint8_t *)data + done, part);
		done += part;
	} while (done < size);
}

void rt_pack(struct rt_packer *packer, struct rt_buffer *out, const void *data, size_t size,
	     enum rt_pack_level level)
{
	const struct zstd *zstd = get_zstd();
	size_t room = ZSTD_COMPRESSBOUND(size), packed = SIZE_MAX; /* an error is past any room */

	if (zstd && !packer->context)
		packer->context = zstd->create();
	if (zstd && packer->context && rt_buffer_reserve(out, room)) {
		zstd->set(packer->context, ZSTD_c_compressionLevel, level);
		zstd->set(packer->context, ZSTD_c_checksumFlag, 1);
		packed = zstd->compress(packer->context, out->data + out->size, room, data, size);
	}
	if (packed <= room)
		out->size += packed;
	else
		rt_put_stored(out, data, size);
}

static bool has_magic(const uint8_t *data, size_t size)
{
	return size >= strlen(NT_MAGIC) && !memcmp(data, NT_MAGIC, strlen(NT_MAGIC));
}

void rt_pack_start(struct rt_packer *packer, struct rt_buffer *out, const void *data, size_t size)
{
	size_t header = has_magic(data, size) ? MIN(nt_header_size(data, size), size) : 0;

	/* An older version of the format has no size there. */
	header = MIN(header, RT_MAX_HEADER);
	if (header)
		rt_put_stored(out, data, header);
	if (header < size)
		rt_pack(packer, out, (const uint8_t *)data + header, size - header, RT_PACK_WELL);
}

static int write_frames(struct rt_packer *packer, int fd, const uint8_t *data, size_t size,
			enum rt_pack_level level, bool first)
{
	struct rt_buffer *frame = &packer->frame;
	int err = 0;

	for (size_t done = 0; done < size && !err; done += RT_FRAME_SIZE) {
		size_t part = MIN(size - done, RT_FRAME_SIZE);

		rt_buffer_clear(frame);
		if (first && !done)
			rt_pack_start(packer, frame, data, part);
		else
			rt_pack(packer, frame, data + done, part, level);
		err = frame->failed ? -ENOMEM : rt_write_all(fd, frame->data, frame->size);
	}
	return err;
}

int rt_pack_to(struct rt_packer *packer, int fd, const void *data, size_t size,
	       enum rt_pack_level level)
{
	return write_frames(packer, fd, data, size, level, false);
}

int rt_pack_file(struct rt_packer *packer, int fd, const void *data, size_t size)
{
	return write_frames(packer, fd, data, size, RT_PACK_WELL, !packer->frame.data);
}

bool rt_begins_trace(const void *data, size_t size)
{
	bool stored = size >= RT_STORED_HEAD &&
		      !memcmp(data, STORED_START, RT_STORED_HEAD - BLOCK_HEADER);
	size_t skipped = stored ? RT_STORED_HEAD : 0;

	return has_magic((const uint8_t *)data + skipped, size - skipped);
}

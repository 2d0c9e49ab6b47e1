/* SPDX-License-Identifier: MIT */
/*
 * The folder of segments. An upload is written in .incoming and renamed when it is whole and
 * synced. A live segment grows in place, plain and flock()ed, and is compressed at its end.
 */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "user/tools/collector/catalog.h"
#include "user/tools/collector/name.h"

struct rt_store {
	const char *path;
	int root;
	int incoming; /* flock()ed, against a second collector */
	_Atomic uint64_t parts;
	_Atomic int64_t live_bytes;
	_Atomic bool closing; /* ends a walk early */

	pthread_mutex_t lock; /* of the catalogs, and of every change to a name */
	struct rt_catalog catalog;
	struct rt_catalog recount; /* replaces it when retention has counted the files again */
};

/* A file in .incoming. */
struct rt_part {
	int fd;
	char name[32];
};

/* Makes the folder if need be. Logs a failure. */
int rt_store_open(struct rt_store *store, const char *path);
void rt_store_close(struct rt_store *store);

int rt_part_open(struct rt_store *store, struct rt_part *part);
/* Deletes it unless it was stored. Harmless if it is not open. */
void rt_part_close(struct rt_store *store, struct rt_part *part);
/* Stores a checked segment, compressed, and syncs it and its folders. An ingest result or -errno.
 */
int rt_store_put(struct rt_store *store, const struct rt_name *name, struct rt_part *part);

/* Makes a live segment's file. RT_STREAM_REPEATS if the name is taken, or -errno. */
int rt_store_begin_live(struct rt_store *store, const struct rt_name *name, int *fd);
/* A live segment's file that nobody writes any more, or -errno. */
int rt_store_adopt_live(struct rt_store *store, const struct rt_name *name);
/* Mends, compresses and syncs it, and returns as rt_segment_mend(). If it fails, the file stays. */
int rt_store_end_live(struct rt_store *store, const struct rt_name *name, int fd,
		      const char *cause);

bool rt_store_has(const struct rt_store *store, const struct rt_name *name);
/* Deletes a file, and the folders that this leaves empty. */
int rt_store_delete(struct rt_store *store, const char *path);
/* What the store holds, with the bytes of the live segments. */
struct rt_holding rt_store_total(struct rt_store *store);

typedef void rt_visit_fn(void *context, const struct rt_name *name, bool live,
			 const struct stat *file);
/* Visits our own files, of any @host or @program where that is empty. It follows no link. */
void rt_store_walk(const struct rt_store *store, const char *host, const char *program,
		   rt_visit_fn *visit, void *context);

// SPDX-License-Identifier: MIT
#include "user/tools/cli/report/source_file.h"

#include <errno.h>
#include <gnutls/crypto.h>

#include "user/base/system.h"
#include "user/tools/cli/cli.h"

#define MAX_SIZE (256 << 20)

/* A trace may name anything, so a device or a pipe is never opened. */
static int read_file(struct cli_source *source, const char *folder, const char *path)
{
	size_t size;
	FILE *file;

	if (snprintf(source->path, PATH_MAX, "%s%s%s", folder, *folder && *path != '/' ? "/" : "",
		     path) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (stat(source->path, &source->status))
		return -errno;
	if (!S_ISREG(source->status.st_mode))
		return -EINVAL;
	size = source->status.st_size;
	if (size > MAX_SIZE)
		return -EFBIG;
	file = fopen(source->path, "re");
	if (!file)
		return -errno;
	source->text.size =
		fread(cli_allocated(rt_buffer_extend(&source->text, size + 1)), 1, size, file);
	fclose(file);
	return 0;
}

int cli_source_read(struct cli_source *source, const char *path, char *const *folders)
{
	for (const char *end = path; end && *end; end = strchr(end + 1, '/'))
		for (char *const *folder = folders; *folder; folder++)
			if (!read_file(source, *folder, end))
				return 0;
	return read_file(source, "", path);
}

enum cli_source_age cli_source_compare(const struct cli_source *source,
				       const struct rt_file_stamp *stamp)
{
	const struct timespec *changed = &source->status.st_mtim;
	uint8_t md5[sizeof(stamp->md5)] = { 0 };

	if (memcmp(stamp->md5, md5, sizeof(md5)) != 0 &&
	    !gnutls_hash_fast(GNUTLS_DIG_MD5, source->text.data, source->text.size, md5))
		return memcmp(stamp->md5, md5, sizeof(md5)) != 0 ? CLI_SOURCE_DIFFERS
								 : CLI_SOURCE_AS_BUILT;
	if (stamp->size && stamp->size != source->text.size)
		return CLI_SOURCE_DIFFERS;
	return stamp->built && (__int128)changed->tv_sec * RT_SECOND + changed->tv_nsec >
				       stamp->built
		       ? CLI_SOURCE_NEWER
		       : CLI_SOURCE_AS_BUILT;
}

// SPDX-License-Identifier: MIT
/* A recording's state file in the spool, which is in TMPDIR. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "user/tools/upload/recording.h"

#define NAME "to-1-1"

static int open_folder(void)
{
	return open(getenv("TMPDIR") ?: "/tmp", O_DIRECTORY | O_CLOEXEC);
}

void fuzz_make_seeds(void)
{
	struct rt_recording recording;
	struct rt_buffer seed = { 0 };
	int folder = open_folder();

	require(rt_recording_open(&recording, folder, NAME));
	rt_recording_keep_names(&recording);
	rt_recording_carry(&recording,
			   &(struct rt_buffer){ .data = (uint8_t *)"spans", .size = 5 });
	require(rt_buffer_extend(&seed, lseek(recording.fd, 0, SEEK_END)));
	require(pread(recording.fd, seed.data, seed.size, 0) > 0);
	fuzz_seed(&seed);
	rt_recording_close(&recording);
	rt_recording_delete(folder, NAME);
	close(folder);
}

void fuzz_one(struct fuzz_input input)
{
	int folder = open_folder();
	int fd = openat(folder, "." NAME ".state", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct rt_recording recording;
	const char *name;

	require(write(fd, input.data, input.size) == (ssize_t)input.size);
	close(fd);
	require(rt_recording_open(&recording, folder, NAME) &&
		rt_recording_is_locked(folder, NAME));
	name = rt_recording_variable(&recording, "PYROSCOPE_APPLICATION_NAME");
	fuzz_touch(name, strlen(name) + 1);
	require(recording.variables.size + recording.carried.size <= 2 * input.size);
	rt_recording_close(&recording);
	rt_recording_delete(folder, NAME);
	close(folder);
}

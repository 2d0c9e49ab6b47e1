// SPDX-License-Identifier: MIT
/* Adds to the segment that the flusher left if its end is known, and otherwise begins the next. */
#include "user/library/finisher/orphan.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>

#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/privileges.h"
#include "user/session/outputs/ending.h"
#include "user/session/outputs/path.h"
#include "user/session/session.h"

struct job {
	struct rt_orphan_session *orphan;
	struct rt_sink_position position;
	struct rt_resume resume;
	bool in_folder;
};

static const struct rt_commit *last_commit(const struct rt_orphan_session *orphan)
{
	struct rt_journal *journal = &orphan->journal->journal;

	return rt_commit_at(journal, &orphan->rings.shape, journal->commits);
}

static struct rt_sink_position last_position(const struct rt_orphan_session *orphan)
{
	struct rt_sink_position last =
		orphan->journal->positions[orphan->journal->journal.commits % 2];

	/* The only file has failed, and its end is to tell of all that came since. */
	if (last.trailer) {
		last.mark.segment--;
		last.size = last.trailer;
	}
	return last;
}

bool rt_orphan_needs_work(const struct rt_orphan_session *orphan)
{
	return orphan->journal->state != RT_FINISHED &&
	       (orphan->process >= 0 || orphan->output >= 0 || last_position(orphan).untold ||
		rt_rings_are_past(&orphan->rings, last_commit(orphan)->rings));
}

static bool has_segments(const struct rt_output_config *output)
{
	return output->rotate_ms || output->rotate_bytes || rt_is_stream(output->name);
}

/* A program that runs on needs its rotation, which begins with a segment of ours. */
static void end_segment(struct job *job)
{
	struct rt_ending end = rt_whole_ending(rt_path_is_packed(job->orphan->watch.output.name));

	lseek(job->orphan->output, 0, SEEK_END);
	rt_write_all(job->orphan->output, end.bytes, end.size);
}

/* Sets what the session is to write to. False if nothing can be added to the trace. */
static bool find_place(struct job *job)
{
	struct rt_orphan_session *orphan = job->orphan;
	struct rt_trace_mark *mark = &job->position.mark;
	bool segmented = has_segments(&orphan->watch.output);
	bool opened = orphan->output >= 0 && orphan->segment.number == mark->segment;
	bool intact = opened &&
		      (orphan->segment.seekable ? !rt_sink_restore(&job->position, &orphan->segment,
								   orphan->output, orphan->queue)
						: mark->bytes && orphan->journal->delivered);

	if (intact && !(segmented && orphan->process >= 0)) {
		job->resume.fd = orphan->output;
		return true;
	}
	if (intact)
		end_segment(job);
	/* It may have been begun since the commit, and a collector keeps one of each number. */
	mark->segment += job->position.begun || opened;
	close(orphan->output);
	return segmented || (orphan->output < 0 && mark->segment == 1 && orphan->folder >= 0);
}

static struct rt_output *open_output(void *context, const struct rt_feed *feed)
{
	const struct job *job = context;
	const struct rt_watch *watch = &job->orphan->watch;

	if (job->resume.fd < 0 && !job->in_folder && !rt_is_stream(watch->output.name))
		return NULL;
	return rt_sink_resume(feed, &watch->output, watch->parent_lost, &job->position,
			      job->resume.fd, job->orphan->segment.seekable);
}

static void *await_death(void *context)
{
	struct rt_orphan_session *orphan = context;

	poll(&(struct pollfd){ .fd = orphan->process, .events = POLLIN }, 1, -1);
	rt_atomic_store(&orphan->rings.header->closed, 1, RELEASE);
	rt_bell_ring(&orphan->journal->to_finisher);
	return NULL;
}

static void set_state(struct rt_journal_in_memory *journal, enum rt_watch_state state)
{
	rt_atomic_store(&journal->state, state, RELEASE);
	rt_bell_ring(&journal->to_program);
}

/* Until the program closes the session, or ends. */
static void serve_program(struct rt_orphan_session *orphan)
{
	uint32_t *bell = &orphan->journal->to_finisher;
	pthread_t thread;

	set_state(orphan->journal, RT_TAKEN_OVER);
	if (pthread_create(&thread, NULL, await_death, orphan))
		return;
	for (rt_bell_arm(bell); !rt_atomic_load(&orphan->rings.header->closed, ACQUIRE);
	     rt_bell_arm(bell))
		rt_bell_sleep(bell, UINT64_MAX);
}

/* In place of the end marker. */
static void tell_of_samples(int fd, bool packed)
{
	off_t end = lseek(fd, -(off_t)rt_whole_ending(packed).size, SEEK_END);

	if (end > 0)
		rt_end_cut_file(fd, packed, end, rt_now(), 0,
				"its last samples died with the program");
}

static void run_session(struct job *job)
{
	struct rt_orphan_session *orphan = job->orphan;
	struct rt_session_config config = {
		.options.output = orphan->watch.output.name,
		.own = { open_output, job },
		.resume = &job->resume,
		.scope = RT_SCOPE_SELF,
		.pid = orphan->watch.pid,
		.program = orphan->watch.program,
		.rings = &orphan->rings,
		.parent_lost = orphan->parent_lost ?: &(uint64_t){ 0 },
	};
	struct rt_session_status status;
	struct rt_session *session;

	/* It has its one file, so it need not keep what a program that runs on may give up. */
	if (job->resume.fd >= 0)
		rt_capabilities_set((struct rt_capabilities){ 0 });
	if (rt_session_start(&session, &config))
		return;
	if (orphan->process >= 0)
		serve_program(orphan);
	if (!rt_session_stop(session, &status) && orphan->journal->sampled && orphan->process < 0 &&
	    job->resume.fd >= 0 && orphan->segment.seekable)
		tell_of_samples(job->resume.fd, rt_path_is_packed(orphan->watch.output.name));
}

void rt_orphan_finish(struct rt_orphan_session *orphan)
{
	size_t size = rt_commit_size(&orphan->rings.shape);
	struct rt_commit *commit = malloc(size);
	struct job job = { orphan, last_position(orphan), .resume.fd = -1,
			   .in_folder = !fchdir(orphan->folder) };

	if (commit) {
		job.resume.commit = memcpy(commit, last_commit(orphan), size);
		memcpy(job.resume.stream, orphan->journal->journal.stream,
		       sizeof(job.resume.stream) - 1);
		rt_sudo_user = orphan->watch.sudo_user;
		rt_path_pid = orphan->watch.pid;
		/* Readers need not wait for a trace that goes on. */
		if (orphan->process >= 0 && orphan->segment.seekable)
			flock(orphan->output, LOCK_EX);
		if (find_place(&job))
			run_session(&job);
	}
	set_state(orphan->journal, RT_FINISHED);
	free(commit);
}

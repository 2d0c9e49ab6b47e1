// SPDX-License-Identifier: MIT
#include "user/session/sources/ring_source.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ring/overflow.h"

struct rt_ring_source *rt_ring_source_new(const struct ring_set *set, pid_t pid)
{
	struct rt_ring_source *source =
		calloc(1, sizeof(*source) + ring_count(&set->shape) * sizeof(*source->streams));

	if (!source)
		return NULL;
	source->set = *set;
	source->set.overflow = NULL; /* it maps those for itself */
	source->pid = pid;
	source->file = -1;
	for (uint32_t i = 0; i < ring_count(&set->shape); i++) {
		ring_reader_init(&source->streams[i].reader, &source->set, i);
		source->streams[i].id = -1;
	}
	return source;
}

/* Descriptors are given out lowest first, so @fd tells how many there are. */
static bool can_be_spared(int fd)
{
	struct rlimit files;

	return getrlimit(RLIMIT_NOFILE, &files) || (rlim_t)fd < files.rlim_cur / 2;
}

/*
 * The lock belongs to @fd's open file, which the borrower's mapping keeps alive after every
 * descriptor is closed. So it lasts just as long as that mapping, if ours is of another open file.
 */
int rt_ring_source_lend(struct rt_ring_source **source, const struct ring_shape *shape, int fd,
			pid_t pid)
{
	struct ring_set set;
	char path[32];
	int file, err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	file = flock(fd, LOCK_SH | LOCK_NB) ? -1 : open(path, O_RDWR | O_CLOEXEC);
	if (file < 0)
		return -errno;
	err = shape ? ring_set_create(&set, shape, file) : ring_set_open(&set, file);
	*source = err ? NULL : rt_ring_source_new(&set, pid);
	if (!*source) {
		if (!err)
			ring_set_unmap(&set);
		close(file);
		return err ?: -ENOMEM;
	}
	if (can_be_spared(file))
		(*source)->file = file;
	else
		close(file);
	(*source)->foreign = true;
	(*source)->no_bell = !shape;
	rt_tids_open(&(*source)->tids, pid);
	return 0;
}

bool rt_ring_source_returned(const struct rt_ring_source *source)
{
	if (rt_atomic_load(&source->set.header->closed, ACQUIRE))
		return true;
	return source->file < 0 ? kill(source->pid, 0) && errno == ESRCH
				: !flock(source->file, LOCK_EX | LOCK_NB);
}

void rt_ring_source_free(struct rt_ring_source *source)
{
	for (uint32_t i = 0; source->foreign && i < ring_count(&source->set.shape); i++)
		ring_read_abandon(&source->streams[i].reader);
	ring_overflow_unmap(&source->set);
	if (source->file >= 0)
		close(source->file);
	if (source->foreign) {
		rt_atomic_store(&source->set.header->dismissed, 1, RELAXED);
		ring_set_unmap(&source->set);
	}
	rt_tids_free(&source->tids);
	rt_vector_free(&source->layouts);
	rt_buffer_free(&source->scratch);
	rt_event_stacks_free(&source->stacks);
	rt_event_labels_free(&source->labels);
	free(source);
}

void rt_ring_source_hold(struct rt_ring_source *source)
{
	for (uint32_t i = 0; i < ring_count(&source->set.shape); i++)
		source->streams[i].reader.held = true;
}

/* Nothing that frees space may come before the caller's commit. */
void rt_ring_source_release(struct rt_ring_source *source)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint32_t i = 0; i < ring_count(&source->set.shape); i++)
		ring_read_commit(&source->streams[i].reader);
}

void rt_ring_source_mark(const struct rt_ring_source *source, struct rt_ring_mark *marks)
{
	for (uint32_t i = 0; i < ring_count(&source->set.shape); i++)
		marks[i] = (struct rt_ring_mark){ source->streams[i].reader.next,
						  source->streams[i].reader.dropped };
}

bool rt_ring_marks_are_sound(const struct ring_set *set, const struct rt_ring_mark *marks)
{
	for (uint32_t i = 0; i < ring_count(&set->shape); i++)
		if (marks[i].position % 8 ||
		    (uint32_t)marks[i].position >= ring_set_ring(set, i).wrap)
			return false;
	return true;
}

bool rt_ring_source_resume(struct rt_ring_source *source, const struct rt_ring_mark *marks)
{
	if (!rt_ring_marks_are_sound(&source->set, marks))
		return false;
	rt_ring_source_hold(source);
	for (uint32_t i = 0; i < ring_count(&source->set.shape); i++) {
		struct ring_reader *reader = &source->streams[i].reader;

		reader->freed = reader->tail = reader->next = reader->head = marks[i].position;
		reader->dropped = marks[i].dropped;
	}
	rt_ring_source_release(source);
	return true;
}

bool rt_rings_are_past(const struct ring_set *set, const struct rt_ring_mark *marks)
{
	for (uint32_t i = 0; i < ring_count(&set->shape); i++) {
		const struct ring_control *control = ring_set_ring(set, i).control;

		if (control->head != marks[i].position || control->lost != marks[i].dropped)
			return true;
	}
	return false;
}

/*
 * A count of more than one drop a nanosecond was overwritten, and is taken as one loss. A program's
 * own rings may have more, up to a bound, as its children add their losses in bulk.
 */
static uint64_t plausible(const struct rt_ring_source *source, uint64_t lost,
			  const struct ring_span *span)
{
	uint64_t bulk = source->foreign ? 0 : RT_SECOND;

	return lost > bulk && lost > rt_now() - span->from.ns ? 1 : lost;
}

/* The other side of rt_handover_show(). Only the next pass is sure to have all earlier stacks. */
static void answer_show(struct rt_ring_source *source, struct rt_pass *pass)
{
	struct rt_sample look = { .time = pass->span.to.ns,
				  .pid = source->pid,
				  .tid = source->pid,
				  .kind = RT_SAMPLE_NAMES };
	uint32_t *showing = &source->set.header->showing;

	if (source->shows) {
		rt_profile_source_submit(pass->profile, &look, sizeof(look));
		rt_bell_ring(showing);
	}
	source->shows = !source->shows && rt_atomic_load(showing, RELAXED);
	if (source->shows)
		pass->period = 0;
}

void rt_ring_source_drain(struct rt_ring_source *source, struct rt_pass *pass)
{
	struct ring_header *header = source->set.header;
	const struct ring_span *span = &pass->span;
	uint64_t period = RT_PASS_PERIOD;
	bool idle = !source->no_bell; /* then its next event will ring the bell */

	if (pass->on_snapshot && __atomic_exchange_n(&header->snapshot, 0, __ATOMIC_ACQUIRE))
		pass->on_snapshot(pass->flight, 0);
	rt_event_stacks_begin_pass(&source->stacks, pass->profile, span);
	rt_event_labels_begin_pass(&source->labels, pass, source->pid,
				   rt_atomic_load(&header->activity_offset, RELAXED));
	rt_tids_begin_pass(&source->tids, span->to.ns);
	/* The spare ring first, as it has the changes of code that the others' stacks need. */
	for (uint32_t n = 0; n < ring_count(&source->set.shape); n++) {
		uint32_t cpus = source->set.shape.cpus, i = n > cpus ? n : n ? n - 1 : cpus;
		struct rt_ring_stream *stream = &source->streams[i];

		ring_read_begin(&stream->reader, source->ended);
		if (stream->id < 0 && stream->reader.ring.data)
			stream->id = nt_writer_add_stream(pass->writer);
		rt_ring_records_write(source, pass, stream);
		nt_writer_lost(pass->writer, stream->id,
			       plausible(source, ring_read_end(&stream->reader), span));
		if (stream->id >= 0 && source->ended)
			nt_writer_remove_stream(pass->writer, stream->id);
		idle &= ring_read_is_idle(&stream->reader);
		period = MIN(period, ring_read_next_visit(&stream->reader, span));
	}
	if (source->ended)
		rt_event_labels_end(&source->labels, source->pid, span->to.ns);
	if (!idle || pass->shortened)
		pass->period = MIN(pass->period, period);
	answer_show(source, pass);
}

// SPDX-License-Identifier: MIT
#include "user/session/recovery/journal.h"

#include <sys/mman.h>

/* The counter's rate is taken over at least this long, once the session is that old. */
#define BASELINE (10 * RT_MS)

void *rt_journal_map(int fd, off_t offset, size_t size)
{
	void *journal = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	if (journal == MAP_FAILED)
		return NULL;
	madvise(journal, size, MADV_DONTFORK);
	return journal;
}

void rt_journal_commit(struct rt_journal *journal, const struct rt_ring_source *source,
		       struct ring_instant now, const char *stream, struct rt_trace_mark mark)
{
	const struct rt_commit *last = rt_commit_at(journal, &source->set.shape, journal->commits);
	struct rt_commit *next = rt_commit_at(journal, &source->set.shape, journal->commits + 1);

	if (!last->mark.segment)
		snprintf(journal->stream, sizeof(journal->stream), "%s", stream);
	next->mark = mark;
	next->earlier = now.ns - last->now.ns >= BASELINE ? last->now : last->earlier;
	next->now = now;
	rt_ring_source_mark(source, next->rings);
	rt_atomic_store(&journal->commits, journal->commits + 1, SEQ_CST);
}

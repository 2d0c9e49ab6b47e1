/* SPDX-License-Identifier: MIT */
/*
 * Activities and spans. Events and samples carry their thread's current activity, and a span is
 * an activity with a name, a start and a stop.
 *
 *	RINGTRACE_SPAN(shop, checkout, 10, RINGTRACE_INFO, 0x1, (str, path));
 *
 *	ringtrace_scope(shop, checkout, request->path);
 */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

/* Activities */

/* A GUID. All zeros means none, and so does NULL where one is passed in. */
struct ringtrace_activity {
	uint8_t bytes[16];
};

/* Makes a new id, and leaves the thread's alone. */
RINGTRACE_API_ void ringtrace_activity_create(struct ringtrace_activity *activity);
RINGTRACE_API_ void ringtrace_activity_get(struct ringtrace_activity *activity);
RINGTRACE_API_ void ringtrace_activity_set(const struct ringtrace_activity *activity);
/* Exchanges the thread's with *@activity. */
RINGTRACE_API_ void ringtrace_activity_swap(struct ringtrace_activity *activity);
/* The thread's events carry @related too, until the next call. */
RINGTRACE_API_ void ringtrace_activity_relate(const struct ringtrace_activity *related);

/* ringtrace_emit_related(related, provider, name, arguments...) */
#define ringtrace_emit_related(related, provider, ...) \
	RINGTRACE_RELATED_(related, ringtrace_##provider##_0_##__VA_ARGS__, 0)

/* Contexts */

/* Where a thread stands, or a span's parent. It may be copied. A zeroed one is outside any span. */
struct ringtrace_context {
	struct ringtrace_activity activity;
	uint8_t trace_id[16]; /* these three as in W3C Trace Context */
	uint64_t span_id;
	uint32_t trace_flags;
	uint32_t reserved_;
	struct ringtrace_event *event_;
	uint64_t spare_;
};

RINGTRACE_API_ void ringtrace_context_get(struct ringtrace_context *context);
/* Exchanges the thread's with *@context: around a task on a pool, or at a coroutine's switch. */
RINGTRACE_API_ void ringtrace_context_swap(struct ringtrace_context *context);

#define RINGTRACE_TRACEPARENT_SIZE 56

/*
 * Reads a traceparent header, with or without its name. -EINVAL if it is NULL or malformed;
 * @context is then zeroed, so a span that starts from it begins a new trace.
 */
RINGTRACE_API_ int ringtrace_context_parse(struct ringtrace_context *context,
					   const char *traceparent);
/* Writes the header's value. A NULL @context is the thread's. -ENOENT, and "", outside a span. */
RINGTRACE_API_ int ringtrace_context_format(const struct ringtrace_context *context,
					    char traceparent[RINGTRACE_TRACEPARENT_SIZE]);

/* Spans */

#define RINGTRACE_MAX_SPAN_NAME 127

/* The caller's memory, 304 bytes. Nothing points to it, so it may be moved while it runs. */
struct ringtrace_span {
	struct ringtrace_context context; /* to read: the parent for work that it hands out */
	struct ringtrace_context outer_;
	struct ringtrace_activity parent_;
	uint64_t start_;
	uint32_t state_, depth_, shadowed_, name_size_, reserved_[2];
	char name_[RINGTRACE_MAX_SPAN_NAME + 1];
};

/*
 * RINGTRACE_SPAN(provider, name, id, level, keywords, (type, field)...)
 *
 * Declares the events NAMEStart, with the fields and @id, and NAMEStop, with @id + 1.
 */
#define RINGTRACE_SPAN(provider, name, id, level, ...)                                             \
	RINGTRACE_SPAN_(ringtrace_##provider##_3_provider, ringtrace_##provider##_s_##name, #name, \
			id, level, __VA_ARGS__)

/* Whether any session takes the span: one load. */
#define ringtrace_span_enabled(provider, name) \
	RINGTRACE_ENABLED_(ringtrace_##provider##_s_##name##_start)

/*
 * ringtrace_span_start(span, provider, name, arguments...) starts a child of the thread's context,
 * and the thread enters it. The arguments are not evaluated while the span's events are off.
 */
#define ringtrace_span_start(span, provider, ...) \
	RINGTRACE_START_(span, RINGTRACE_NULL_, ringtrace_##provider##_s_##__VA_ARGS__, 0)
/* Likewise, as a child of the context @parent. NULL is the thread's. */
#define ringtrace_span_start_from(span, parent, provider, ...) \
	RINGTRACE_START_(span, parent, ringtrace_##provider##_s_##__VA_ARGS__, 0)

/* Declarations that start a span, and stop it at the end of the block. */
#define ringtrace_scope(provider, ...) \
	RINGTRACE_SCOPE_(__COUNTER__, RINGTRACE_NULL_, ringtrace_##provider##_s_##__VA_ARGS__, 0)
#define ringtrace_scope_from(parent, provider, ...) \
	RINGTRACE_SCOPE_(__COUNTER__, parent, ringtrace_##provider##_s_##__VA_ARGS__, 0)
/* Likewise, and declares the span as @variable, whose address the calls below take. */
#define ringtrace_scope_as(variable, parent, provider, ...) \
	RINGTRACE_NAMED_SCOPE_(variable, parent, ringtrace_##provider##_s_##__VA_ARGS__, 0)

/* A span that needs no declaration, of the provider Ringtrace-Spans. @name is copied, and cut. */
RINGTRACE_API_ int ringtrace_span_start_named(struct ringtrace_span *span,
					      const struct ringtrace_context *parent,
					      const char *name);

/*
 * Marks the span as failed, which its stop will say. @reason may be NULL. It is copied, and cut to
 * RINGTRACE_MAX_SPAN_NAME bytes, which it shares with a name given at run time. -EINVAL if the span
 * is not running.
 */
RINGTRACE_API_ int ringtrace_span_fail(struct ringtrace_span *span, const char *reason);

/*
 * Leaves the span, unless it was left, and writes its stop. -EINVAL, with nothing done, if it is
 * not running. -EILSEQ as ringtrace_span_leave(); the stop is then written all the same.
 */
RINGTRACE_API_ int ringtrace_span_stop(struct ringtrace_span *span);

/*
 * The thread goes back to where it stood before it entered the span, which runs on. -EINVAL if no
 * thread is in it. -EILSEQ if it is not this thread's innermost: spans within it are left too, and
 * a thread that is not in it stays where it is.
 */
RINGTRACE_API_ int ringtrace_span_leave(struct ringtrace_span *span);
/* Any thread takes up a span that was left. -EBUSY if it was not, -EINVAL if it is not running. */
RINGTRACE_API_ int ringtrace_span_enter(struct ringtrace_span *span);

#ifdef __cplusplus
extern "C++" {
namespace ringtrace
{

/* Stops when it is destroyed. Pass its address to any of the above. */
struct span : ringtrace_span {
	/* The rest is for the start to fill: to clear it all would take as long as the span. */
	span() noexcept
	{
		context = ringtrace_context();
		state_ = 0;
	}
	span(span &&other) noexcept
	{
		take(other);
	}
	span &operator=(span &&other) noexcept
	{
		if (this != &other) {
			ringtrace_span_stop(this);
			take(other);
		}
		return *this;
	}
	~span()
	{
		ringtrace_span_stop(this);
	}

      private:
	void take(ringtrace_span &other) noexcept
	{
		__builtin_memcpy(static_cast<ringtrace_span *>(this), &other, sizeof(other));
		other.state_ = 0;
	}
};

} // namespace ringtrace
}
#endif

/* What the macros expand to. */

/* Starts a span whose start is not to be written. */
RINGTRACE_API_ void ringtrace_span_skip_(struct ringtrace_span *span,
					 const struct ringtrace_context *parent,
					 struct ringtrace_event *stop);
/* Likewise if @pieces is NULL. With a @count of 0 it is one piece, as ringtrace_write_block_()'s.
 */
RINGTRACE_API_ void ringtrace_span_start_(struct ringtrace_span *span,
					  const struct ringtrace_context *parent,
					  struct ringtrace_event *start,
					  struct ringtrace_event *stop, const struct iovec *pieces,
					  size_t count);

RINGTRACE_INLINE_ size_t ringtrace_end_pieces_(struct ringtrace_packer_ *packer)
{
	if (!packer->count) {
		ringtrace_add_piece_(packer, packer->start, (size_t)(packer->at - packer->start));
		return 0;
	}
	ringtrace_end_piece_(packer);
	return packer->count;
}

/* clang-format off */

/* As ringtrace_activity_relate(), and returns the related id that the thread had. */
RINGTRACE_API_ struct ringtrace_activity
ringtrace_exchange_related_(const struct ringtrace_activity *related);

#define RINGTRACE_RELATED_(related, event, ...)							\
	(RINGTRACE_ENABLED_(event) ? __extension__({						\
		struct ringtrace_activity ringtrace_before_					\
			__attribute__((cleanup(ringtrace_activity_relate), unused)) =		\
				ringtrace_exchange_related_(related);				\
		event##_emit(__VA_ARGS__);							\
	}) : (void)0)

#define RINGTRACE_SPAN_(provider, span, name, id, level, ...) \
	RINGTRACE_SPAN_EVENTS_(provider, span##_start, span##_stop, name, id, level, __VA_ARGS__)
#define RINGTRACE_SPAN_EVENTS_(provider, start, stop, name, id, level, ...)			\
	RINGTRACE_EVENT_(provider, start, name "Start", id, (level) | RINGTRACE_START,		\
			 __VA_ARGS__);								\
	RINGTRACE_EVENT_(provider, stop, name "Stop", (id) + 1,					\
			 ((level) & ~RINGTRACE_STACK) | RINGTRACE_STOP,				\
			 RINGTRACE_FIRST_(__VA_ARGS__, ~), (u64, DurationNs));			\
	RINGTRACE_INLINE_ void									\
	start##_on(struct ringtrace_span *span_, const struct ringtrace_context *parent_,	\
		   RINGTRACE_EACH_(RINGTRACE_PARAM_, __VA_ARGS__) int end_ __attribute__((unused))) \
	{											\
		unsigned char buffer_[RINGTRACE_EACH_(RINGTRACE_ROOM_, __VA_ARGS__) 16]		\
			__attribute__((aligned(16)));						\
		struct iovec pieces_[RINGTRACE_EACH_(RINGTRACE_PIECES_, __VA_ARGS__) 1];	\
		struct ringtrace_packer_ packer_ = { buffer_, buffer_, pieces_, 0 };		\
												\
		buffer_[0] = 0;									\
		RINGTRACE_EACH_(RINGTRACE_PACK_, __VA_ARGS__)					\
		ringtrace_span_start_(span_, parent_, &(start), &(stop), pieces_,		\
				      ringtrace_end_pieces_(&packer_));				\
	}											\
	RINGTRACE_ASSERT_(1, "")

#define RINGTRACE_START_(span, parent, type, ...)						\
	(RINGTRACE_ENABLED_(type##_start)							\
		 ? type##_start_on(span, parent, __VA_ARGS__)					\
		 : ringtrace_span_skip_(span, parent, &type##_stop))

#define RINGTRACE_SCOPE_(number, ...) RINGTRACE_NUMBERED_SCOPE_(number, __VA_ARGS__)
#define RINGTRACE_NUMBERED_SCOPE_(number, ...) \
	RINGTRACE_NAMED_SCOPE_(ringtrace_scope_##number, __VA_ARGS__)
#define RINGTRACE_NAMED_SCOPE_(span, ...)							\
	struct ringtrace_span span __attribute__((cleanup(ringtrace_span_stop))),		\
		*ringtrace_started_##span __attribute__((unused)) =				\
			(RINGTRACE_START_(&(span), __VA_ARGS__), &(span))

/* clang-format on */

/* SPDX-License-Identifier: MIT */
/* Events that are defined at run time, and events that need no definition. */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

/*
 * Over a process's life there may be this many provider names, this many different events from
 * ringtrace_event_create(), and this many from ringtrace_write_dynamic(). More give -ENOSPC.
 */
#define RINGTRACE_MAX_DEFINITIONS 16384
#define RINGTRACE_MAX_NAME 512 /* bytes, of such an event or field */
#define RINGTRACE_MAX_PIECES 64

/* Set @size to the struct's size. All that it points to is copied. */
struct ringtrace_event_options {
	size_t size;
	const char *name;
	uint32_t id;	/* from 0 to 65535 */
	uint32_t level; /* and flags */
	uint64_t keywords;
	const struct ringtrace_field *fields; /* each a name and an enum ringtrace_type */
	size_t field_count;
};

/* Any thread may use a handle while another deletes it. From then on it gives -ESRCH. */
struct ringtrace_event_handle;

/* -EEXIST if the provider has an event with that id. The event goes when its provider does. */
RINGTRACE_API_ int ringtrace_event_create(struct ringtrace_provider_handle *provider,
					  const struct ringtrace_event_options *options,
					  struct ringtrace_event_handle **event);
RINGTRACE_API_ int ringtrace_event_delete(struct ringtrace_event_handle *event);

/* Whether any session takes the event. This and the two writes are async-signal-safe. */
RINGTRACE_API_ bool ringtrace_event_enabled(struct ringtrace_event_handle *event);

/*
 * A payload is the fields' values without padding, as enum ringtrace_type describes them, and may
 * be cut into pieces anywhere. While the event is on, one that does not fit the fields gives
 * -EINVAL, one that is too long -EMSGSIZE, and either counts as lost.
 */
RINGTRACE_API_ int ringtrace_event_write(struct ringtrace_event_handle *event, const void *payload,
					 size_t size);
RINGTRACE_API_ int ringtrace_event_writev(struct ringtrace_event_handle *event,
					  const struct iovec *pieces, size_t count);

/*
 * ringtrace_emit_dynamic(provider, "name", level, keywords, (type, field, value)...);
 *
 * As ringtrace_emit(), without a RINGTRACE_EVENT. An array is (type, field, pointer, count). The
 * level and keywords are constants, and the values are not evaluated while the event is off.
 */
#define ringtrace_emit_dynamic(provider, name, level, ...) \
	RINGTRACE_EMIT_DYNAMIC_(ringtrace_##provider##_3_provider, "" name, level, __VA_ARGS__)

struct ringtrace_value {
	const char *name;
	uint32_t type;	  /* enum ringtrace_type */
	const void *data; /* a bool has one byte or four; text has no NUL, and an array no count */
	size_t size;	  /* in bytes */
};

/*
 * The same, for names that are known only at run time; errors are those of ringtrace_event_write().
 * The first use of a name and fields while they are on takes a lock and allocates.
 */
RINGTRACE_API_ int ringtrace_write_dynamic(struct ringtrace_provider_handle *provider,
					   const char *name, uint32_t level, uint64_t keywords,
					   const struct ringtrace_value *values, size_t count);

/* Whether any session asks the provider for that level and those keywords. Takes no lock. */
RINGTRACE_API_ bool ringtrace_provider_enabled(struct ringtrace_provider_handle *provider,
					       uint32_t level, uint64_t keywords);

/* What the macro expands to. */

/* In a declaration's level: the library chooses the id. */
#define RINGTRACE_DYNAMIC_ 0x8000

/* Each site holds its declaration. The first counts the calls, and only the outermost pair acts. */
RINGTRACE_API_ void ringtrace_register_sites_(struct ringtrace_event *first,
					      struct ringtrace_event *end);
RINGTRACE_API_ void ringtrace_unregister_sites_(struct ringtrace_event *first,
						struct ringtrace_event *end);

/* clang-format off */

/* A function for each type checks the values as a call does. */
#define RINGTRACE_PUTTER_(type)									\
	RINGTRACE_INLINE_ void ringtrace_P##type##_(struct ringtrace_packer_ *to_,		\
			RINGTRACE_PARAM_(type, v) int end_ __attribute__((unused)))		\
	{											\
		struct ringtrace_packer_ packer_ = *to_;					\
												\
		RINGTRACE_PACK_(type, v)							\
		*to_ = packer_;									\
	}
#define RINGTRACE_PUTTERS_(type) RINGTRACE_PUTTER_(type) RINGTRACE_PUTTER_(type##_array)

RINGTRACE_PUTTERS_(i8) RINGTRACE_PUTTERS_(i16) RINGTRACE_PUTTERS_(i32) RINGTRACE_PUTTERS_(i64)
RINGTRACE_PUTTERS_(u8) RINGTRACE_PUTTERS_(u16) RINGTRACE_PUTTERS_(u32) RINGTRACE_PUTTERS_(u64)
RINGTRACE_PUTTERS_(f32) RINGTRACE_PUTTERS_(f64) RINGTRACE_PUTTER_(ptr) RINGTRACE_PUTTER_(bool)
RINGTRACE_PUTTER_(guid) RINGTRACE_PUTTER_(str) RINGTRACE_PUTTER_(bytes)
#define ringtrace_P_Bool_ ringtrace_Pbool_

#define RINGTRACE_SITE_FIELD_(type, n, ...)	RINGTRACE_FIELD_(type, n)
#define RINGTRACE_SITE_PIECES_(type, n, ...)	RINGTRACE_PIECES_(type, n)
#define RINGTRACE_SITE_ROOM_(type, n, ...)	RINGTRACE_ROOM_(type, n)
#define RINGTRACE_SITE_PUT_(type, n, ...)	ringtrace_P##type##_(&ringtrace_to_, __VA_ARGS__, 0),

#define RINGTRACE_DESCRIBE_SITE_(provider, name, level, ...)					\
	static const struct ringtrace_field ringtrace_fields_[] = {				\
		RINGTRACE_EACH_(RINGTRACE_SITE_FIELD_, __VA_ARGS__) { RINGTRACE_NULL_, 0 }	\
	};											\
	static const struct ringtrace_declaration ringtrace_said_ = {				\
		sizeof(struct ringtrace_declaration), &(provider), name, 0,			\
		(level) | RINGTRACE_DYNAMIC_, RINGTRACE_FIRST_(__VA_ARGS__, ~), ringtrace_fields_ \
	}

/* A call site is registered when its file is loaded, so that passing it never takes a lock. */
#ifdef __cplusplus
extern "C++" {
namespace { /* NOLINT(cert-dcl59-cpp): each file has its own, as with RINGTRACE_EVENT */
template <typename Site> struct ringtrace_site_of_ {
	static struct ringtrace_event event;
	static __attribute__((constructor(101), used)) void add()
	{
		ringtrace_register_(&event, Site::declaration());
	}
	static __attribute__((destructor(101), used)) void remove()
	{
		ringtrace_unregister_(&event);
	}
};
template <typename Site> struct ringtrace_event ringtrace_site_of_<Site>::event;
}
}

#define RINGTRACE_SITE_(...)									\
	struct ringtrace_here_ {								\
		static const struct ringtrace_declaration *declaration()			\
		{										\
			RINGTRACE_DESCRIBE_SITE_(__VA_ARGS__);					\
			return &ringtrace_said_;						\
		}										\
	};											\
	struct ringtrace_event &ringtrace_site_ = ringtrace_site_of_<ringtrace_here_>::event
#else
/* C has no constructor inside a function, so the linker gathers the sites. */
extern struct ringtrace_event ringtrace_sites_first_[] __asm__("__start_ringtrace_sites")
	__attribute__((weak, visibility("hidden")));
extern struct ringtrace_event ringtrace_sites_end_[] __asm__("__stop_ringtrace_sites")
	__attribute__((weak, visibility("hidden")));

static inline __attribute__((unused)) void ringtrace_load_sites_(void)
{
	ringtrace_register_sites_(ringtrace_sites_first_, ringtrace_sites_end_);
}

static inline __attribute__((unused)) void ringtrace_unload_sites_(void)
{
	ringtrace_unregister_sites_(ringtrace_sites_first_, ringtrace_sites_end_);
}

#define RINGTRACE_IN_(name) __attribute__((section(name), used, aligned(8)))
#define RINGTRACE_SITE_(...)									\
	RINGTRACE_DESCRIBE_SITE_(__VA_ARGS__);							\
	static void (*ringtrace_load_)(void) RINGTRACE_IN_(".init_array.00101") =		\
		ringtrace_load_sites_;								\
	static void (*ringtrace_unload_)(void) RINGTRACE_IN_(".fini_array.00101") =		\
		ringtrace_unload_sites_;							\
	static struct ringtrace_event ringtrace_site_ RINGTRACE_IN_("ringtrace_sites") = {	\
		.declaration = &ringtrace_said_							\
	}
#endif

/* One expression packs and sends, so that the values' temporaries last. */
#define RINGTRACE_EMIT_DYNAMIC_(provider, name, level, ...)					\
	do {											\
		RINGTRACE_SITE_(provider, name, level, __VA_ARGS__);				\
												\
		if (RINGTRACE_ENABLED_(ringtrace_site_)) {					\
			unsigned char ringtrace_buffer_						\
				[RINGTRACE_EACH_(RINGTRACE_SITE_ROOM_, __VA_ARGS__) 16]		\
				__attribute__((aligned(16)));					\
			struct iovec ringtrace_pieces_						\
				[RINGTRACE_EACH_(RINGTRACE_SITE_PIECES_, __VA_ARGS__) 1];	\
			struct ringtrace_packer_ ringtrace_to_ = {				\
				ringtrace_buffer_, ringtrace_buffer_, ringtrace_pieces_, 0	\
			};									\
												\
			ringtrace_buffer_[0] = 0;						\
			RINGTRACE_EACH_(RINGTRACE_SITE_PUT_, __VA_ARGS__)			\
			ringtrace_send_(&ringtrace_site_, &ringtrace_to_);			\
		}										\
	} while (0)

/* clang-format on */

/* SPDX-License-Identifier: MIT */
/* What the macros of ringtrace.h expand to. Programs built with it depend on every layout here. */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

struct ringtrace_provider {
	size_t size;
	const char *name;
};

/* The low byte is NetTrace's type code. */
enum ringtrace_type {
	RINGTRACE_TYPE_BOOL = 3, /* four bytes */
	RINGTRACE_TYPE_I8 = 5,
	RINGTRACE_TYPE_U8 = 6,
	RINGTRACE_TYPE_I16 = 7,
	RINGTRACE_TYPE_U16 = 8,
	RINGTRACE_TYPE_I32 = 9,
	RINGTRACE_TYPE_U32 = 10,
	RINGTRACE_TYPE_I64 = 11,
	RINGTRACE_TYPE_U64 = 12,
	RINGTRACE_TYPE_F32 = 13,
	RINGTRACE_TYPE_F64 = 14,
	RINGTRACE_TYPE_GUID = 17,
	RINGTRACE_TYPE_STR = 18,      /* UTF-8 and a NUL */
	RINGTRACE_TYPE_ARRAY = 0x100, /* or-ed in: a u16 count, then the elements */
};

struct ringtrace_field {
	const char *name; /* NULL after the last */
	uint32_t type;
};

struct ringtrace_declaration {
	size_t size;
	const struct ringtrace_provider *provider;
	const char *name;
	uint32_t id;
	uint32_t level; /* and flags */
	uint64_t keywords;
	const struct ringtrace_field *fields;
};

/* Each file that sees a declaration has one of these, zeroed, for the library to keep. */
struct ringtrace_event {
	uint32_t sessions; /* not 0 while the event is on */
	uint32_t reserved;
	uint16_t schemas[RINGTRACE_MAX_SESSIONS];
	const struct ringtrace_declaration *declaration;
	struct ringtrace_event *next, **link;
};

RINGTRACE_API_ void ringtrace_register_(struct ringtrace_event *event,
					const struct ringtrace_declaration *declaration);
RINGTRACE_API_ void ringtrace_unregister_(struct ringtrace_event *event);
/* At most 256 bytes, in a buffer that is at least 16 bytes longer. */
RINGTRACE_API_ void ringtrace_write_block_(struct ringtrace_event *event, const void *payload,
					   size_t size);
RINGTRACE_API_ void ringtrace_write_pieces_(struct ringtrace_event *event,
					    const struct iovec *pieces, size_t count);

enum ringtrace_counter_kind {
	RINGTRACE_KIND_SUM = 1,
	RINGTRACE_KIND_GAUGE,
};

struct ringtrace_counter_declaration {
	size_t size;
	const struct ringtrace_provider *provider;
	const char *name, *title, *unit;
	uint32_t kind;
};

/* Each file that sees a counter's declaration has one of these, zeroed, for the library to keep. */
struct ringtrace_counter {
	void *value, *shared;
};

RINGTRACE_API_ void
ringtrace_register_counter_(struct ringtrace_counter *counter,
			    const struct ringtrace_counter_declaration *declaration);
RINGTRACE_API_ void ringtrace_unregister_counter_(struct ringtrace_counter *counter);
RINGTRACE_API_ void ringtrace_count_(struct ringtrace_counter *counter, uint64_t amount);
RINGTRACE_API_ void ringtrace_gauge_set_(struct ringtrace_counter *counter, double value);
RINGTRACE_API_ void ringtrace_gauge_add_(struct ringtrace_counter *counter, double change);

/* If @provider has not been deleted, the program is exiting. */
RINGTRACE_API_ void ringtrace_provider_at_exit_(struct ringtrace_provider_handle *provider);
/* Under a name of ours, so that the program need not see <stdlib.h>. */
int ringtrace_atexit_(void (*handler)(void)) __asm__("atexit");

/* A payload under way: small values are packed into a buffer, and the others are pointed at. */
struct ringtrace_packer_ {
	unsigned char *start, *at;
	struct iovec *pieces;
	size_t count;
};

#define RINGTRACE_INLINE_ static inline __attribute__((always_inline, unused))

RINGTRACE_INLINE_ void ringtrace_pack_(struct ringtrace_packer_ *packer, const void *value,
				       size_t size)
{
	__builtin_memcpy(packer->at, value, size);
	packer->at += size;
}

RINGTRACE_INLINE_ void ringtrace_add_piece_(struct ringtrace_packer_ *packer, const void *data,
					    size_t size)
{
	__builtin_memcpy(&packer->pieces[packer->count].iov_base, &data, sizeof(data));
	packer->pieces[packer->count++].iov_len = size;
}

RINGTRACE_INLINE_ void ringtrace_end_piece_(struct ringtrace_packer_ *packer)
{
	if (packer->at != packer->start)
		ringtrace_add_piece_(packer, packer->start, (size_t)(packer->at - packer->start));
	packer->start = packer->at;
}

RINGTRACE_INLINE_ void ringtrace_pack_bool_(struct ringtrace_packer_ *packer, bool value)
{
	uint32_t word = value;

	ringtrace_pack_(packer, &word, sizeof(word));
}

RINGTRACE_INLINE_ void ringtrace_pack_guid_(struct ringtrace_packer_ *packer, const void *guid)
{
	const unsigned char zeros[16] = { 0 };

	ringtrace_pack_(packer, guid ? guid : zeros, sizeof(zeros));
}

RINGTRACE_INLINE_ void ringtrace_pack_str_(struct ringtrace_packer_ *packer, const char *text)
{
	text = text ? text : "";
	ringtrace_end_piece_(packer);
	ringtrace_add_piece_(packer, text, __builtin_strlen(text) + 1);
}

RINGTRACE_INLINE_ void ringtrace_pack_array_(struct ringtrace_packer_ *packer, const void *data,
					     size_t count, size_t width)
{
	/* The most that the prefix holds makes a payload too long, and cannot overflow. */
	uint16_t prefix = (uint16_t)(!data ? 0 : count < UINT16_MAX ? count : UINT16_MAX);

	ringtrace_pack_(packer, &prefix, sizeof(prefix));
	ringtrace_end_piece_(packer);
	ringtrace_add_piece_(packer, data, prefix * width);
}

RINGTRACE_INLINE_ void ringtrace_send_(struct ringtrace_event *event,
				       struct ringtrace_packer_ *packer)
{
	if (!packer->count) {
		ringtrace_write_block_(event, packer->start, (size_t)(packer->at - packer->start));
		return;
	}
	ringtrace_end_piece_(packer);
	ringtrace_write_pieces_(event, packer->pieces, packer->count);
}

/* clang-format off */

/*
 * Each type calls the part X for one value or for an array, with the field's name, its C type and
 * its code. One value also says how it is packed.
 */
#define RINGTRACE_Ti8(X, n)		X##ONE_(n, int8_t, RINGTRACE_TYPE_I8, NUMBER_)
#define RINGTRACE_Ti16(X, n)		X##ONE_(n, int16_t, RINGTRACE_TYPE_I16, NUMBER_)
#define RINGTRACE_Ti32(X, n)		X##ONE_(n, int32_t, RINGTRACE_TYPE_I32, NUMBER_)
#define RINGTRACE_Ti64(X, n)		X##ONE_(n, int64_t, RINGTRACE_TYPE_I64, NUMBER_)
#define RINGTRACE_Tu8(X, n)		X##ONE_(n, uint8_t, RINGTRACE_TYPE_U8, NUMBER_)
#define RINGTRACE_Tu16(X, n)		X##ONE_(n, uint16_t, RINGTRACE_TYPE_U16, NUMBER_)
#define RINGTRACE_Tu32(X, n)		X##ONE_(n, uint32_t, RINGTRACE_TYPE_U32, NUMBER_)
#define RINGTRACE_Tu64(X, n)		X##ONE_(n, uint64_t, RINGTRACE_TYPE_U64, NUMBER_)
#define RINGTRACE_Tf32(X, n)		X##ONE_(n, float, RINGTRACE_TYPE_F32, NUMBER_)
#define RINGTRACE_Tf64(X, n)		X##ONE_(n, double, RINGTRACE_TYPE_F64, NUMBER_)
#define RINGTRACE_Tptr(X, n)		X##ONE_(n, const volatile void *, RINGTRACE_TYPE_U64, NUMBER_)
#define RINGTRACE_Tbool(X, n)		X##ONE_(n, bool, RINGTRACE_TYPE_BOOL, BOOL_)
#define RINGTRACE_T_Bool(X, n)		X##ONE_(n, bool, RINGTRACE_TYPE_BOOL, BOOL_)
#define RINGTRACE_Tguid(X, n)		X##ONE_(n, const void *, RINGTRACE_TYPE_GUID, GUID_)
#define RINGTRACE_Tstr(X, n)		X##ONE_(n, const char *, RINGTRACE_TYPE_STR, STR_)
#define RINGTRACE_Tbytes(X, n)		X##ARRAY_(n, void, RINGTRACE_TYPE_U8)
#define RINGTRACE_Ti8_array(X, n)	X##ARRAY_(n, int8_t, RINGTRACE_TYPE_I8)
#define RINGTRACE_Ti16_array(X, n)	X##ARRAY_(n, int16_t, RINGTRACE_TYPE_I16)
#define RINGTRACE_Ti32_array(X, n)	X##ARRAY_(n, int32_t, RINGTRACE_TYPE_I32)
#define RINGTRACE_Ti64_array(X, n)	X##ARRAY_(n, int64_t, RINGTRACE_TYPE_I64)
#define RINGTRACE_Tu8_array(X, n)	X##ARRAY_(n, uint8_t, RINGTRACE_TYPE_U8)
#define RINGTRACE_Tu16_array(X, n)	X##ARRAY_(n, uint16_t, RINGTRACE_TYPE_U16)
#define RINGTRACE_Tu32_array(X, n)	X##ARRAY_(n, uint32_t, RINGTRACE_TYPE_U32)
#define RINGTRACE_Tu64_array(X, n)	X##ARRAY_(n, uint64_t, RINGTRACE_TYPE_U64)
#define RINGTRACE_Tf32_array(X, n)	X##ARRAY_(n, float, RINGTRACE_TYPE_F32)
#define RINGTRACE_Tf64_array(X, n)	X##ARRAY_(n, double, RINGTRACE_TYPE_F64)

/* The parts: a field's description, its parameters, the code that packs it, and its pieces. */
#define RINGTRACE_FIELD_ONE_(n, type, code, how)	{ #n, code },
#define RINGTRACE_FIELD_ARRAY_(n, type, code)	{ #n, (code) | RINGTRACE_TYPE_ARRAY },

#define RINGTRACE_PARAM_ONE_(n, type, code, how)	type field_##n,
#define RINGTRACE_PARAM_ARRAY_(n, type, code)	const type *field_##n, size_t count_##n,

#define RINGTRACE_PACK_ONE_(n, type, code, how)	RINGTRACE_PACK_##how(field_##n, type)
#define RINGTRACE_PACK_NUMBER_(value, type)	ringtrace_pack_(&packer_, &(value), sizeof(type));
#define RINGTRACE_PACK_BOOL_(value, type)	ringtrace_pack_bool_(&packer_, value);
#define RINGTRACE_PACK_GUID_(value, type)	ringtrace_pack_guid_(&packer_, value);
#define RINGTRACE_PACK_STR_(value, type)	ringtrace_pack_str_(&packer_, value);
#define RINGTRACE_PACK_ARRAY_(n, type, code) \
	ringtrace_pack_array_(&packer_, field_##n, count_##n, RINGTRACE_WIDTH_(code));

#define RINGTRACE_PIECES_ONE_(n, type, code, how)	((code) == RINGTRACE_TYPE_STR ? 2 : 0) +
#define RINGTRACE_PIECES_ARRAY_(n, type, code)	2 +

#define RINGTRACE_WIDTH_(code)						\
	((code) <= RINGTRACE_TYPE_U8 ? 1 : (code) <= RINGTRACE_TYPE_U16 ? 2 :	\
	 (code) <= RINGTRACE_TYPE_U32 || (code) == RINGTRACE_TYPE_F32 ? 4 : 8)

#define RINGTRACE_FIELD_(type, n)	RINGTRACE_T##type(RINGTRACE_FIELD_, n)
#define RINGTRACE_PARAM_(type, n)	RINGTRACE_T##type(RINGTRACE_PARAM_, n)
#define RINGTRACE_PACK_(type, n)	RINGTRACE_T##type(RINGTRACE_PACK_, n)
#define RINGTRACE_PIECES_(type, n)	RINGTRACE_T##type(RINGTRACE_PIECES_, n)
#define RINGTRACE_ROOM_(type, n)	16 +

/* RINGTRACE_EACH_(X, keywords, fields...) applies X to each field. */
#define RINGTRACE_EACH_(X, ...)								\
	RINGTRACE_PICK_(__VA_ARGS__, RINGTRACE_TOO_MANY_FIELDS, RINGTRACE_16_, RINGTRACE_15_,	\
		RINGTRACE_14_, RINGTRACE_13_, RINGTRACE_12_, RINGTRACE_11_, RINGTRACE_10_,	\
		RINGTRACE_9_, RINGTRACE_8_, RINGTRACE_7_, RINGTRACE_6_, RINGTRACE_5_,		\
		RINGTRACE_4_, RINGTRACE_3_, RINGTRACE_2_, RINGTRACE_1_, RINGTRACE_0_, ~)	\
	(X, __VA_ARGS__, ~)
#define RINGTRACE_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, pick, ...) pick
#define RINGTRACE_0_(X, done, ...)
#define RINGTRACE_1_(X, done, field, ...)	X field RINGTRACE_0_(X, ~, __VA_ARGS__)
#define RINGTRACE_2_(X, done, field, ...)	X field RINGTRACE_1_(X, ~, __VA_ARGS__)
#define RINGTRACE_3_(X, done, field, ...)	X field RINGTRACE_2_(X, ~, __VA_ARGS__)
#define RINGTRACE_4_(X, done, field, ...)	X field RINGTRACE_3_(X, ~, __VA_ARGS__)
#define RINGTRACE_5_(X, done, field, ...)	X field RINGTRACE_4_(X, ~, __VA_ARGS__)
#define RINGTRACE_6_(X, done, field, ...)	X field RINGTRACE_5_(X, ~, __VA_ARGS__)
#define RINGTRACE_7_(X, done, field, ...)	X field RINGTRACE_6_(X, ~, __VA_ARGS__)
#define RINGTRACE_8_(X, done, field, ...)	X field RINGTRACE_7_(X, ~, __VA_ARGS__)
#define RINGTRACE_9_(X, done, field, ...)	X field RINGTRACE_8_(X, ~, __VA_ARGS__)
#define RINGTRACE_10_(X, done, field, ...)	X field RINGTRACE_9_(X, ~, __VA_ARGS__)
#define RINGTRACE_11_(X, done, field, ...)	X field RINGTRACE_10_(X, ~, __VA_ARGS__)
#define RINGTRACE_12_(X, done, field, ...)	X field RINGTRACE_11_(X, ~, __VA_ARGS__)
#define RINGTRACE_13_(X, done, field, ...)	X field RINGTRACE_12_(X, ~, __VA_ARGS__)
#define RINGTRACE_14_(X, done, field, ...)	X field RINGTRACE_13_(X, ~, __VA_ARGS__)
#define RINGTRACE_15_(X, done, field, ...)	X field RINGTRACE_14_(X, ~, __VA_ARGS__)
#define RINGTRACE_16_(X, done, field, ...)	X field RINGTRACE_15_(X, ~, __VA_ARGS__)
#define RINGTRACE_FIRST_(first, ...) first

#ifdef __cplusplus
#define RINGTRACE_ASSERT_ static_assert
#define RINGTRACE_NULL_ nullptr
#else
#define RINGTRACE_ASSERT_ __extension__ _Static_assert
#define RINGTRACE_NULL_ NULL
#endif

/*
 * The priority lets the program's own constructors and destructors emit. The emitting function is
 * always inlined, so that a stack's leaf is its caller.
 */
#define RINGTRACE_EVENT_(provider, event, name, id, level, ...)					\
	static struct ringtrace_event event;							\
	static __attribute__((constructor(101))) void event##_add(void)				\
	{											\
		static const struct ringtrace_field fields_[] = {				\
			RINGTRACE_EACH_(RINGTRACE_FIELD_, __VA_ARGS__) { RINGTRACE_NULL_, 0 }	\
		};										\
		static const struct ringtrace_declaration declaration_ = {			\
			sizeof(struct ringtrace_declaration), &(provider), name, id, level,	\
			RINGTRACE_FIRST_(__VA_ARGS__, ~), fields_				\
		};										\
		ringtrace_register_(&(event), &declaration_);					\
	}											\
	static __attribute__((destructor(101))) void event##_remove(void)			\
	{											\
		ringtrace_unregister_(&(event));						\
	}											\
	RINGTRACE_INLINE_ void									\
	event##_emit(RINGTRACE_EACH_(RINGTRACE_PARAM_, __VA_ARGS__) int end_ __attribute__((unused))) \
	{											\
		unsigned char buffer_[RINGTRACE_EACH_(RINGTRACE_ROOM_, __VA_ARGS__) 16]		\
			__attribute__((aligned(16)));						\
		struct iovec pieces_[RINGTRACE_EACH_(RINGTRACE_PIECES_, __VA_ARGS__) 1];	\
		struct ringtrace_packer_ packer_ = { buffer_, buffer_, pieces_, 0 };		\
												\
		buffer_[0] = 0;									\
		RINGTRACE_EACH_(RINGTRACE_PACK_, __VA_ARGS__)					\
		ringtrace_send_(&(event), &packer_);						\
	}											\
	RINGTRACE_ASSERT_((id) + 0ull <= UINT16_MAX, "an event's id must be from 0 to 65535")

#define RINGTRACE_COUNTER_(provider, counter, name, kind, title, unit)				\
	static struct ringtrace_counter counter;						\
	static __attribute__((constructor(101))) void counter##_add_(void)			\
	{											\
		static const struct ringtrace_counter_declaration declaration_ = {		\
			sizeof(struct ringtrace_counter_declaration), &(provider), name,	\
			title, unit, kind							\
		};										\
		ringtrace_register_counter_(&(counter), &declaration_);				\
	}											\
	static __attribute__((destructor(101))) void counter##_remove_(void)			\
	{											\
		ringtrace_unregister_counter_(&(counter));					\
	}											\
	RINGTRACE_ASSERT_(1, "")

/* In C++ the objects that stand above the callback in its file are made first. */
#ifdef __cplusplus
#define RINGTRACE_AT_LOAD_(function) \
	static const int function##_done __attribute__((unused)) = (function(), 0)
#else
#define RINGTRACE_AT_LOAD_(function)								\
	static __attribute__((constructor)) void function##_now(void) { function(); }		\
	RINGTRACE_ASSERT_(1, "")
#endif

/*
 * Those objects are destroyed after the last call. exit() reaches the handler before them, and
 * dlclose() the destructor.
 */
#define RINGTRACE_CALLBACK_(provider, handle, callback, context)				\
	static struct ringtrace_provider_handle *handle;					\
	static void handle##_exit(void)								\
	{											\
		ringtrace_provider_at_exit_(handle);						\
	}											\
	static __attribute__((destructor)) void handle##_delete(void)				\
	{											\
		ringtrace_provider_delete(handle);						\
	}											\
	static __attribute__((nothrow)) void handle##_create(void)				\
	{											\
		const struct ringtrace_provider_options options_ = {				\
			sizeof(options_), (provider).name, callback, context			\
		};										\
		ringtrace_provider_create(&options_, &(handle));				\
		ringtrace_atexit_(handle##_exit);						\
	}											\
	RINGTRACE_AT_LOAD_(handle##_create)

#define RINGTRACE_ENABLED_(event) \
	__builtin_expect(__atomic_load_n(&(event).sessions, __ATOMIC_RELAXED) != 0, 0)

#define RINGTRACE_EMIT_(event, ...) (RINGTRACE_ENABLED_(event) ? event##_emit(__VA_ARGS__) : (void)0)

/* clang-format on */

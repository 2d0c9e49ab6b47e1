/* SPDX-License-Identifier: MIT */
/* LTTng reads this several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/shop_lttng/provider.h"

#if !defined(SHOP_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define SHOP_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, order,
	LTTNG_UST_TP_ARGS(uint64_t, id, const char *, customer, const char *, wanted),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)
			    lttng_ust_field_string(customer, customer)
			    lttng_ust_field_string(wanted, wanted)))
LTTNG_UST_TRACEPOINT_EVENT(bench, corrected, LTTNG_UST_TP_ARGS(uint64_t, id, const char *, product),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)
			    lttng_ust_field_string(product, product)))
LTTNG_UST_TRACEPOINT_EVENT(bench, paid,
	LTTNG_UST_TP_ARGS(uint64_t, id, uint32_t, cents, uint64_t, signature),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)
			    lttng_ust_field_integer(uint32_t, cents, cents)
			    lttng_ust_field_integer(uint64_t, signature, signature)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>

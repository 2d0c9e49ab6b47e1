/* SPDX-License-Identifier: MIT */
/* What stateful.c shares with its plugin. */
#pragma once

#include <ringtrace.h>

RINGTRACE_PROVIDER(shop, "Test-Shop");
RINGTRACE_SUM(shop, orders, "Orders", "orders");
RINGTRACE_GAUGE(shop, queue, "Queue Length", "");

// SPDX-License-Identifier: MIT
// A Tracy zone with no value. A thread stands in for the viewer and discards what it is sent,
// since without one the client's queue only grows.
#include <arpa/inet.h>
#include <common/TracyProtocol.hpp>
#include <err.h>
#include <thread>
#include <tracy/Tracy.hpp>
#include <unistd.h>

extern "C" {
#include "tests/bench/tracer.h"
}

constexpr uint16_t PORT = 8086;
constexpr int POLL_US = 10000, POLLS = 500;

static int viewer;
static std::thread discarder;

template <class Condition> static void wait_for(const char *what, Condition holds)
{
	for (int polls = 0; !holds(); polls++) {
		if (polls == POLLS)
			errx(1, "Tracy's client does not %s", what);
		usleep(POLL_US);
	}
}

static void discard()
{
	static char bytes[1 << 20];

	while (read(viewer, bytes, sizeof(bytes)) > 0)
		;
}

void tracer_start(void)
{
	const sockaddr_in client = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) }, {} };
	const uint32_t version = tracy::ProtocolVersion;

	viewer = socket(AF_INET, SOCK_STREAM, 0);
	wait_for("listen", [&] {
		return !connect(viewer, reinterpret_cast<const sockaddr *>(&client),
				sizeof(client));
	});
	if (write(viewer, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize) < 0 ||
	    write(viewer, &version, sizeof(version)) < 0)
		err(1, "cannot greet Tracy's client");
	discarder = std::thread(discard);
	wait_for("take us for a viewer", [] { return TracyIsConnected; });
}

void tracer_write(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		ZoneScopedN("pair");
	}
}

uint64_t tracer_settle(void)
{
	return 0;
}

uint64_t tracer_stop(void)
{
	if (!TracyIsConnected)
		errx(1, "Tracy's client hung up");
	shutdown(viewer, SHUT_RDWR);
	discarder.join();
	close(viewer);
	return 0;
}

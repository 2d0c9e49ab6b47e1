// SPDX-License-Identifier: MIT
/* C++ that knows nothing of ringtrace: a program, and also a library for a C program to load. */
#include <pthread.h>

#include <cassert>
#include <cstdint>
#include <cstring>
#include <new>
#include <stdexcept>
#include <vector>

#define OWN_FRAME static __attribute__((noinline, used))

/* clang declares these only with -fsized-deallocation. */
#ifndef __cpp_sized_deallocation
void operator delete(void *, size_t) noexcept;
void operator delete[](void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;
void operator delete[](void *, size_t, std::align_val_t) noexcept;
#endif

namespace shop
{
template <typename T> struct Missing {
};
} // namespace shop

namespace
{
struct Local {
};
} // namespace

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;
static constexpr std::align_val_t wide{ 64 };

/* Every form of new, once to keep, and once for each form of delete. */
OWN_FRAME void each_new()
{
#define KEEP(new_, ...) last = operator new_(__VA_ARGS__)
#define FORMS(new_, delete_, n)                                      \
	KEEP(new_, n);                                               \
	KEEP(new_, n, std::nothrow);                                 \
	KEEP(new_, n, wide);                                         \
	KEEP(new_, n, wide, std::nothrow);                           \
	operator delete_(KEEP(new_, n));                             \
	operator delete_(KEEP(new_, n), n);                          \
	operator delete_(KEEP(new_, n, std::nothrow), std::nothrow); \
	operator delete_(KEEP(new_, n, wide), wide);                 \
	operator delete_(KEEP(new_, n, wide), n, wide);              \
	operator delete_(KEEP(new_, n, wide, std::nothrow), wide, std::nothrow)
	FORMS(new, delete, 1024);
	FORMS(new[], delete[], 2048);
}

OWN_FRAME void many_news()
{
	for (int i = 0; i < 1 << 20; i++)
		delete[] static_cast<char *>(last = new char[64]);
}

extern "C" void news()
{
	each_new();
	assert(!operator new(too_much, std::nothrow));
	try {
		last = operator new(too_much);
		assert(false);
	} catch (const std::bad_alloc &) {
	}
}

OWN_FRAME void fail()
{
	throw shop::Missing<int>();
}

OWN_FRAME void pass_on()
{
	try {
		fail();
	} catch (...) {
		throw;
	}
}

OWN_FRAME std::exception_ptr save()
{
	try {
		throw Local();
	} catch (...) {
		return std::current_exception();
	}
}

OWN_FRAME void resume()
{
	try {
		std::rethrow_exception(save());
	} catch (const Local &) {
		last = nullptr;
	}
}

/* pthread_exit() unwinds by an exception that is not C++'s. */
OWN_FRAME void *leave(void *)
{
	try {
		pthread_exit(nullptr);
	} catch (...) {
		throw;
	}
}

extern "C" void throws()
{
	pthread_t thread;

	try {
		pass_on();
	} catch (const shop::Missing<int> &) {
		last = nullptr;
	}
	resume();
	try {
		last = &std::vector<int>().at(too_much);
	} catch (const std::out_of_range &) {
		last = nullptr;
	}
	pthread_create(&thread, nullptr, leave, nullptr);
	pthread_join(thread, nullptr);
}

int main(int, char **argv)
{
	if (!strcmp(argv[1], "news"))
		news();
	else if (!strcmp(argv[1], "many"))
		many_news();
	else
		throws();
}

// SPDX-License-Identifier: MIT
/*
 * A shop's order pipeline. The main thread takes orders; workers search the catalog for each,
 * price it and sign its receipt. Halfway, the main thread stops to print price lists, and the
 * workers starve: look for the gap in the page's timeline.
 *
 *	cc -O2 -pthread shop.c $(pkg-config --cflags --libs ringtrace) -o shop
 *	ringtrace record -- ./shop [ORDERS]
 */
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

RINGTRACE_PROVIDER(shop, "Acme-Shop");
RINGTRACE_EVENT(shop, order, 1, RINGTRACE_INFO, 0x1, (u64, id), (str, customer), (str, wanted));
RINGTRACE_EVENT(shop, corrected, 2, RINGTRACE_WARNING, 0x2, (u64, id), (str, product));
RINGTRACE_EVENT(shop, paid, 3, RINGTRACE_INFO, 0x1, (u64, id), (u32, cents), (u64, signature));

#define WORKERS 4
#define PRODUCTS 400
#define NAME_SIZE 32
#define QUEUE_SIZE 64

/* So that each stage keeps its own name in the profile. */
#define STAGE static __attribute__((noinline))

struct order {
	uint64_t id;
	char wanted[NAME_SIZE];
};

static struct product {
	char name[NAME_SIZE];
	uint32_t cents;
} catalog[PRODUCTS];

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct order orders[QUEUE_SIZE];
	uint64_t added, taken, total;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static _Atomic uint64_t ledger;

static void add_order(const struct order *order)
{
	pthread_mutex_lock(&queue.lock);
	while (queue.added - queue.taken == QUEUE_SIZE)
		pthread_cond_wait(&queue.changed, &queue.lock);
	queue.orders[queue.added++ % QUEUE_SIZE] = *order;
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
}

static bool take_order(struct order *order)
{
	bool more;

	pthread_mutex_lock(&queue.lock);
	while (queue.taken == queue.added && queue.taken < queue.total)
		pthread_cond_wait(&queue.changed, &queue.lock);
	more = queue.taken < queue.total;
	if (more)
		*order = queue.orders[queue.taken++ % QUEUE_SIZE];
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
	return more;
}

static int min(int a, int b)
{
	return a < b ? a : b;
}

STAGE int edit_distance(const char *a, const char *b)
{
	int row[NAME_SIZE] = { 0 }, length = strlen(b);

	for (int j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		int diagonal = row[0]++;

		for (int j = 1; j <= length; j++) {
			int best = min(diagonal + (*a != b[j - 1]), min(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}

STAGE const struct product *search_catalog(const char *wanted)
{
	const struct product *nearest = catalog;
	int least = NAME_SIZE;

	for (int i = 0; i < PRODUCTS && least; i++) {
		int distance = edit_distance(wanted, catalog[i].name);

		if (distance < least) {
			least = distance;
			nearest = &catalog[i];
		}
	}
	return nearest;
}

/* A discount for the product's rank by price. */
STAGE uint32_t price_order(const struct product *product)
{
	uint32_t cheaper = 0;

	for (int i = 0; i < PRODUCTS; i++)
		cheaper += catalog[i].cents < product->cents;
	return product->cents - product->cents * cheaper / (10 * PRODUCTS);
}

STAGE uint64_t sign_receipt(uint64_t id, uint32_t cents)
{
	uint64_t signature = id << 32 | cents;

	for (int round = 0; round < 20000; round++)
		signature = (signature ^ signature >> 29) * 0x100000001b3 + round;
	return signature;
}

STAGE void handle_order(const struct order *order)
{
	const struct product *product = search_catalog(order->wanted);
	uint32_t cents = price_order(product);
	uint64_t signature = sign_receipt(order->id, cents);

	if (strcmp(product->name, order->wanted) != 0)
		ringtrace_emit(shop, corrected, order->id, product->name);
	ledger ^= signature;
	ringtrace_emit(shop, paid, order->id, cents, signature);
}

static void *worker(void *unused)
{
	struct order order;

	while (take_order(&order))
		handle_order(&order);
	return unused;
}

static void stock_catalog(void)
{
	static const char *const kinds[] = { "kettle", "lantern", "hammock", "compass",
					     "backpack" };

	for (int i = 0; i < PRODUCTS; i++) {
		snprintf(catalog[i].name, NAME_SIZE, "%s model %03d", kinds[i % 5], i);
		catalog[i].cents = 499 + i * 7919 % 20000;
	}
}

static int cheaper_first(const void *a, const void *b)
{
	return (int)((const struct product *)a)->cents - (int)((const struct product *)b)->cents;
}

STAGE void print_price_list(FILE *file)
{
	struct product sorted[PRODUCTS];

	memcpy(sorted, catalog, sizeof(sorted));
	qsort(sorted, PRODUCTS, sizeof(*sorted), cheaper_first);
	for (int i = 0; i < PRODUCTS; i++)
		fprintf(file, "%-*s %8.2f\n", NAME_SIZE, sorted[i].name, sorted[i].cents / 100.0);
}

STAGE void print_price_lists(uint64_t copies)
{
	while (copies--) {
		FILE *file = tmpfile();

		if (!file)
			return;
		print_price_list(file);
		fclose(file);
	}
}

/* Every tenth customer makes a typing mistake. */
static void receive_orders(void)
{
	static const char *const customers[] = { "Acme", "Café Zoë", "山田商店" };

	for (uint64_t id = 0; id < queue.total; id++) {
		struct order order = { .id = id };

		memcpy(order.wanted, catalog[id * 31 % PRODUCTS].name, NAME_SIZE);
		if (id % 10 == 0)
			order.wanted[2] = 'x';
		ringtrace_emit(shop, order, id, customers[id % 3], order.wanted);
		add_order(&order);
		if (id == queue.total / 2)
			print_price_lists(queue.total / 8);
	}
}

int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];
	int err = ringtrace_init(NULL);

	if (err)
		fprintf(stderr, "shop: not tracing: %s\n", strerror(-err));
	queue.total = argc > 1 ? strtoull(argv[1], NULL, 10) : 20000;
	stock_catalog();
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, worker, NULL))
			return EXIT_FAILURE;
	receive_orders();
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("shop: %llu orders served\n", (unsigned long long)queue.total);
	return EXIT_SUCCESS;
}

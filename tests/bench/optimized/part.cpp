// SPDX-License-Identifier: MIT
// One unit of a large program. Each PART has types of its own, and so its own copies of the
// templates.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>

#include "tests/bench/optimized/parts.h"

namespace
{
struct Letters : std::regex_traits<char> {
};

struct Order {
	std::string customer;
	std::variant<long, double, std::string> amount;
	long line = PART;
};

using Orders = std::deque<std::shared_ptr<Order>>;

Orders parse(const std::string &text)
{
	static const std::basic_regex<char, Letters> row("([a-z]+[0-9]*) pays ([0-9.]+|later)");
	std::istringstream lines(text);
	std::smatch match;
	Orders orders;

	for (std::string line; std::getline(lines, line);) {
		if (!std::regex_search(line, match, row))
			continue;
		auto order = std::make_shared<Order>(Order{ match[1], match[2] });

		if (match[2] != "later")
			order->amount = std::stod(match[2]);
		orders.push_back(order);
	}
	return orders;
}

std::string invent(std::mt19937 &random)
{
	std::lognormal_distribution<> amount(3, 1);
	std::ostringstream text;

	for (int i = 0; i < 500; i++)
		text << "customer" << random() % 200 << " pays " << amount(random) << '\n';
	return text.str();
}

double settle(Orders orders)
{
	std::unordered_map<std::string, std::vector<double>> by_customer;
	std::multimap<double, std::string> ranking;

	std::stable_sort(orders.begin(), orders.end(),
			 [](const auto &a, const auto &b) { return a->amount < b->amount; });
	for (const auto &order : orders)
		if (const double *amount = std::get_if<double>(&order->amount))
			by_customer[order->customer].push_back(*amount);
	for (const auto &[customer, amounts] : by_customer)
		ranking.emplace(std::accumulate(amounts.begin(), amounts.end(), 0.0), customer);
	return ranking.empty() ? 0 : ranking.rbegin()->first;
}

double work(unsigned seed)
{
	std::mt19937 random(seed);

	return settle(parse(invent(random)));
}

const Part part(work);
} // namespace

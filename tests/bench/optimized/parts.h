/* SPDX-License-Identifier: MIT */
#pragma once

#include <vector>

#ifndef PART
#define PART 0
#endif

struct Part {
	using Work = double (*)(unsigned seed);

	explicit Part(Work work) noexcept
	{
		all().push_back(work);
	}

	static std::vector<Work> &all()
	{
		static std::vector<Work> parts;

		return parts;
	}
};

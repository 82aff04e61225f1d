/* Binary search over anything that has an index, without a comparison function. */
#pragma once

#include <stddef.h>

/* How many of `count` items meet `condition`, given that those come first. Declares `index` for the condition. */
#define count_leading(index, count, condition)                                                                         \
	({                                                                                                             \
		size_t low_ = 0, high_ = (count);                                                                      \
		while (low_ < high_) {                                                                                 \
			size_t index = low_ + (high_ - low_) / 2;                                                      \
			if (condition)                                                                                 \
				low_ = index + 1;                                                                      \
			else                                                                                           \
				high_ = index;                                                                         \
		}                                                                                                      \
		low_;                                                                                                  \
	})

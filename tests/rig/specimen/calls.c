// SPDX-License-Identifier: GPL-2.0
/* Functions that are awkward to trace. Writing to the parameter `call` calls each with known arguments. */
#include <linux/err.h>
#include <linux/module.h>
#include <linux/stdarg.h>

#include "specimen.h"

struct specimen_pair {
	long first, second;
};

struct specimen_big {
	long a, b, c, d;
};

enum specimen_colour {
	SPECIMEN_RED,
	SPECIMEN_GREEN = 5,
};

static intact long specimen_six(long a, long b, long c, long d, long e, long f)
{
	return a + b + c + d + e + f;
}

static intact long specimen_seven(long a, long b, long c, long d, long e, long f, long g)
{
	return a + b + c + d + e + f + g;
}

static intact long specimen_twelve(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
				   long k, long l)
{
	return a + b + c + d + e + f + g + h + i + j + k + l;
}

static intact long specimen_thirteen(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
				     long k, long l, long m)
{
	return a + b + c + d + e + f + g + h + i + j + k + l + m;
}

static intact long specimen_by_value(int before, struct specimen_pair pair, int after)
{
	return before + pair.first + pair.second + after;
}

static intact long specimen_by_stack(int before, struct specimen_big big, int after)
{
	return before + big.a + big.d + after;
}

static intact struct specimen_pair specimen_returns_pair(long seed)
{
	return (struct specimen_pair){ seed, seed + 1 };
}

static intact struct specimen_big specimen_returns_big(long seed)
{
	return (struct specimen_big){ seed, seed + 1, seed + 2, seed + 3 };
}

static intact long specimen_variadic(int count, ...)
{
	va_list numbers;
	long sum = 0;

	va_start(numbers, count);
	while (count--)
		sum += va_arg(numbers, long);
	va_end(numbers);
	return sum;
}

static intact void specimen_void(void)
{
	barrier();
}

static intact int specimen_kinds(s8 tiny, u64 huge, bool flag, enum specimen_colour colour, const char *text,
				 void (*callback)(void))
{
	callback();
	return -ENOENT;
}

static intact void *specimen_error_pointer(int error)
{
	return ERR_PTR(error);
}

static intact long specimen_recurse(long levels)
{
	long below = levels ? specimen_recurse(levels - 1) : 0;

	OPTIMIZER_HIDE_VAR(below);
	return below + 10;
}

static intact long specimen_twin(int only)
{
	return only + 1;
}

/* The compiler drops `unused`, names the result .isra or .constprop, and passes `used` in the first register. */
static noinline long specimen_cloned(long unused, long used)
{
	barrier();
	return used * 3;
}

/* The kernel's __cold is empty where functions are aligned. */
static intact __attribute__((cold)) void specimen_complain(void)
{
	barrier();
}

/* The call to a cold function moves into specimen_split.cold. */
static intact long specimen_split(long rare)
{
	if (rare) {
		specimen_complain();
		specimen_void();
		return 2;
	}
	return 1;
}

static intact notrace long specimen_notrace(long value)
{
	return value + 1;
}

static __always_inline long specimen_inlined(long value)
{
	return specimen_notrace(value) + 1;
}

static long results;

static int call_all(const char *text, const struct kernel_param *param)
{
	long opaque = 21;

	OPTIMIZER_HIDE_VAR(opaque);
	specimen_six(1, 2, 3, 4, 5, 6);
	specimen_seven(1, 2, 3, 4, 5, 6, 7);
	specimen_twelve(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
	specimen_thirteen(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13);
	specimen_by_value(1, (struct specimen_pair){ 20, 300 }, 4000);
	specimen_by_stack(1, (struct specimen_big){ 20, 30, 40, 50 }, 600);
	specimen_returns_pair(70);
	specimen_returns_big(80);
	specimen_variadic(2, 30L, 40L);
	specimen_kinds(-3, U64_MAX, true, SPECIMEN_GREEN, "hello", specimen_void);
	specimen_error_pointer(-EBUSY);
	specimen_recurse(3);
	specimen_twin(8);
	call_other_twin();
	specimen_split(1);
	WRITE_ONCE(results, specimen_cloned(99, opaque) + specimen_inlined(1));
	return 0;
}
static const struct kernel_param_ops call_ops = { .set = call_all };
module_param_cb(call, &call_ops, NULL, 0200);

MODULE_DESCRIPTION("Functions that are awkward to trace");
MODULE_LICENSE("GPL");

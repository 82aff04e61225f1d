/* Compilers take unused and constant parameters from static functions. With no argument, argc is 1. */
struct pair {
	int a, b;
};

volatile long sink;

static __attribute__((noinline)) long pick(long unused, long n, long m)
{
	sink = n;
	return n - m;
}

static __attribute__((noinline)) long same(long k, long n)
{
	sink = n;
	return n * k;
}

__attribute__((noinline)) int first(double d, int n)
{
	sink = (long)d;
	return n + 1;
}

__attribute__((noinline, used)) int look(struct pair *p, int n)
{
	sink = (long)p;
	return p->a + n;
}

int (*volatile looker)(struct pair *, int) = look;

int main(int argc, char **argv)
{
	struct pair pair = { 1, 2 };

	sink = pick(argc + 10, argc + 20, argc + 2);
	sink = same(3, argc + 6);
	sink = first(argc * 2.5, argc + 40);
	sink = looker(&pair, 5);
	if (argc > 5)
		sink = pick(argc, argc + 1, argc + 9) + same(3, argc);
	return 0;
}

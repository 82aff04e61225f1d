/* A little of everything that lbrtrace reads from an ELF file, in C and in C++. make_seeds.sh compiles it. */
enum colour {
	RED = -1,
	GREEN
};

struct point {
	short x, y;
};

typedef struct shape {
	struct point corner;
	unsigned int sides : 3;
	union {
		char name[2][2];
		float area;
	};
} shape;

struct list {
	const struct list *next;
	enum colour (*paint)(volatile shape *, ...);
};

int outside(int value);

static inline __attribute__((always_inline)) int weigh(int value)
{
	return value > 9 ? outside(value) : 1;
}

int measure(shape given, const struct list *list, enum colour colour)
{
	return weigh(given.corner.x) + (list->next ? weigh(colour) : given.sides);
}

static __typeof__(&outside) choose(void)
{
	return outside;
}

#ifndef __cplusplus
int chosen(int value) __attribute__((ifunc("choose")));
#endif

struct point origin(double scale)
{
	struct point point = { (short)choose()(scale > 0), 0 };

	return point;
}

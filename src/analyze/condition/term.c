#include "analyze/condition/term.h"

#define WEIGHT_MAX 24
#define ALL_KNOWN sizeof(uint64_t)

static unsigned int weight_of(const struct term *term)
{
	return term ? term->weight : 0;
}

struct term *term_new(struct arena *arena, struct term model)
{
	unsigned int weight = 1 + weight_of(model.left) + weight_of(model.right) + weight_of(model.chooser);

	/* A parameter has a name of its own, whatever its history. */
	if (model.kind == TERM_PARAMETER)
		weight = 1;
	if (weight > (model.kind == TERM_COMPARISON ? 2 * WEIGHT_MAX + 1 : WEIGHT_MAX))
		return term_unknown(arena, model.size);
	model.weight = weight;
	return arena_memdup(arena, &model, sizeof(model));
}

struct term *term_number(struct arena *arena, uint64_t number, uint8_t size)
{
	return term_new(arena, (struct term){ TERM_NUMBER, .size = size, .number = low_bytes(number, size) });
}

struct term *term_unknown(struct arena *arena, uint8_t size)
{
	return term_new(arena, (struct term){ TERM_UNKNOWN, .size = size });
}

static bool has_independent_low_bytes(const struct term *term)
{
	return term->kind == TERM_CALCULATION && term->calculation <= CALC_SHIFT_LEFT;
}

struct term *term_narrowed(struct arena *arena, struct term *term, uint8_t size)
{
	bool is_cast = term->kind == TERM_NARROWED || term->kind == TERM_EXTENDED || term->kind == TERM_PARTIAL;
	struct term *made;

	if (term->size <= size)
		return term;
	if (term->kind == TERM_NUMBER)
		return term_number(arena, term->number, size);
	if (is_cast && term->left->size >= size && term->kind != TERM_NARROWED)
		return term_narrowed(arena, term->left, size);
	if (has_independent_low_bytes(term) && (!term_is(term, CALC_SHIFT_LEFT) || size >= sizeof(int)))
		made = term_calculated(arena, term->calculation, term->left, term->right, size);
	else if (is_cast)
		made = term_new(arena, (struct term){ term->kind, .size = size, .left = term->left });
	else
		return term_new(arena, (struct term){ TERM_NARROWED, .size = size, .left = term });
	/* A simplification may give back an older term, which must not lead to a newer one. */
	if (made->left && !made->whole && !made->last.address && made->weight > 1 && made->size == size &&
	    made->kind == term->kind && made->calculation == term->calculation && made != term->left)
		made->whole = term;
	return made;
}

struct term *term_extended(struct arena *arena, struct term *term, uint8_t from, uint8_t to)
{
	if (term->kind == TERM_NUMBER)
		return term_number(arena, sign_extended(term->number, from), to);
	if (term->size < from)
		return term;
	return term_new(arena, (struct term){ TERM_EXTENDED, .size = to, .left = term });
}

static uint64_t calculate(enum calculation calculation, uint64_t left, uint64_t right, uint8_t size)
{
	unsigned int count = right & (size == sizeof(uint64_t) ? 63 : 31);

	switch (calculation) {
	case CALC_ADD:
		return left + right;
	case CALC_SUBTRACT:
		return left - right;
	case CALC_MULTIPLY:
		return left * right;
	case CALC_AND:
		return left & right;
	case CALC_OR:
		return left | right;
	case CALC_XOR:
		return left ^ right;
	case CALC_SHIFT_LEFT:
		return left << count;
	case CALC_SHIFT_RIGHT:
		return left >> count;
	case CALC_SHIFT_SIGNED:
		return sign_extended(left, size) >> count;
	default:
		return __builtin_bswap64(left) >> ((64 - 8 * size) & 63);
	}
}

static bool commutes(enum calculation calculation)
{
	return calculation != CALC_SUBTRACT && calculation < CALC_SHIFT_LEFT;
}

/* NULL if there is nothing simpler. */
static struct term *simplified_with_number(struct arena *arena, enum calculation calculation, struct term *left,
					   struct term *right, uint8_t size)
{
	uint64_t number = right->number, ones = low_bytes(UINT64_MAX, size);
	uint64_t neutral = calculation == CALC_AND ? ones : calculation == CALC_MULTIPLY;

	if (number == neutral)
		return left;
	if ((calculation == CALC_AND && !number) || (calculation == CALC_OR && number == ones))
		return right;
	/* BPF has no other way to extend an int. */
	if (number == 32 && size == sizeof(uint64_t) && left->size == size &&
	    term_is_with_number(left, CALC_SHIFT_LEFT) && left->right->number == number &&
	    (calculation == CALC_SHIFT_RIGHT || calculation == CALC_SHIFT_SIGNED)) {
		left = term_narrowed(arena, left->left, sizeof(int));
		return calculation == CALC_SHIFT_RIGHT ? left : term_extended(arena, left, sizeof(int), size);
	}
	if (calculation == CALC_SUBTRACT)
		return term_calculated(arena, CALC_ADD, left, term_number(arena, -number, size), size);
	if (commutes(calculation) && term_is_with_number(left, calculation) &&
	    (left->size == size || calculation == CALC_AND))
		return term_calculated(
			arena, calculation, left->left,
			term_number(arena, calculate(calculation, left->right->number, number, size), size), size);
	return NULL;
}

/* Takes constant factors off a term. */
static struct term *without_factor(struct term *term, uint8_t size, uint64_t *factor)
{
	for (*factor = 1; term->size == size; term = term->left) {
		if (term_is_with_number(term, CALC_MULTIPLY))
			*factor *= term->right->number;
		else if (term_is_with_number(term, CALC_SHIFT_LEFT))
			*factor = calculate(CALC_SHIFT_LEFT, *factor, term->right->number, size);
		else
			break;
	}
	return term;
}

/* Compilers multiply by adding and subtracting shifted copies. NULL for any other sum or difference. */
static struct term *as_multiple(struct arena *arena, enum calculation calculation, struct term *left,
				struct term *right, uint8_t size)
{
	uint64_t first, second;

	left = without_factor(left, size, &first);
	right = without_factor(right, size, &second);
	if (left != right && (left->kind != TERM_NARROWED || right->kind != TERM_NARROWED ||
			      left->left != right->left || left->size != right->size))
		return NULL;
	return term_calculated(arena, CALC_MULTIPLY, left,
			       term_number(arena, calculate(calculation, first, second, size), size), size);
}

/* A constant summand goes last, where an address has its offset. */
static struct term *simplified_sum(struct arena *arena, struct term *left, struct term *right, uint8_t size)
{
	struct term *both[] = { left, right };

	for (size_t i = 0; i < COUNT_OF(both); i++)
		if (term_is_with_number(both[i], CALC_ADD) && both[i]->size == size)
			return term_calculated(
				arena, CALC_ADD,
				term_calculated(arena, CALC_ADD, i ? left : left->left, i ? right->left : right, size),
				both[i]->right, size);
	return NULL;
}

struct term *term_calculated(struct arena *arena, enum calculation calculation, struct term *left, struct term *right,
			     uint8_t size)
{
	bool is_same = left == right;
	struct term *simpler = NULL;

	left = term_narrowed(arena, left, size);
	right = is_same ? left : term_narrowed(arena, right, size);
	if (left->kind == TERM_NUMBER && right->kind == TERM_NUMBER)
		return term_number(arena, calculate(calculation, left->number, right->number, size), size);
	if (left->kind == TERM_NUMBER && commutes(calculation))
		return term_calculated(arena, calculation, right, left, size);
	if (is_same && (calculation == CALC_AND || calculation == CALC_OR))
		return left;
	if (right->kind == TERM_NUMBER)
		simpler = simplified_with_number(arena, calculation, left, right, size);
	else if (calculation == CALC_ADD || calculation == CALC_SUBTRACT)
		simpler = as_multiple(arena, calculation, left, right, size);
	if (!simpler && calculation == CALC_ADD && right->kind != TERM_NUMBER)
		simpler = simplified_sum(arena, left, right, size);
	if (simpler)
		return simpler;
	return term_new(arena,
			(struct term){ TERM_CALCULATION, calculation, .size = size, .left = left, .right = right });
}

struct term *term_compared(struct arena *arena, enum condition condition, struct term *left, struct term *right,
			   uint8_t size)
{
	if (condition == CONDITION_OTHER)
		return term_unknown(arena, 1);
	return term_new(arena, (struct term){ TERM_COMPARISON, .condition = condition, .size = 1, .number = size,
					      .left = left, .right = right });
}

static uint8_t known_from_parts(const struct term *term, uint64_t *value)
{
	uint64_t left = 0, right = 0, chosen;
	uint8_t known;

	if (term->kind == TERM_CHOICE && term_value(term->chooser, &chosen))
		return term_known(chosen ? term->right : term->left, value);
	if (term->kind < TERM_NARROWED || term->kind == TERM_CHOICE)
		return 0;
	known = term_known(term->left, &left);
	if (term->right && (known < ALL_KNOWN || !term_value(term->right, &right)))
		return 0;
	*value = left;
	if (term->kind == TERM_EXTENDED)
		*value = sign_extended(left, term->left->size);
	else if (term->kind == TERM_CALCULATION)
		*value = calculate(term->calculation, left, right, term->size);
	else if (term->kind == TERM_COMPARISON)
		*value = condition_holds(term->condition, left, right, term->number);
	return term->kind == TERM_PARTIAL ? MIN(known, term->left->size) : known;
}

uint8_t term_known(const struct term *term, uint64_t *value)
{
	uint8_t known = term->known;
	uint64_t other;

	*value = term->kind == TERM_NUMBER ? term->number : term->value;
	if (term->kind == TERM_NUMBER)
		return ALL_KNOWN;
	if (term->whole && term->whole->known > known) {
		known = term->whole->known;
		*value = term->whole->value;
	}
	if (known < term->size) {
		uint8_t from_parts = known_from_parts(term, &other);

		*value = from_parts > known ? other : *value;
		known = MAX(known, from_parts);
	}
	*value = low_bytes(*value, term->size);
	return known >= term->size ? ALL_KNOWN : known;
}

static bool agree(uint64_t a, uint64_t b, uint8_t size)
{
	return !size || !low_bytes(a ^ b, size);
}

bool term_learn(struct term *term, uint64_t value, uint8_t size)
{
	/* A trampoline may move the stack between two calls. */
	for (; term && term->kind != TERM_STACK; term = term->left) {
		size = MIN(size, term->size);
		if (term->kind == TERM_NUMBER)
			return agree(term->number, value, size);
		if (!agree(term->value, value, MIN(size, term->known)))
			return false;
		if (size <= term->known)
			return true;
		term->value = value;
		term->known = size;
		if (term_is_with_number(term, CALC_ADD))
			value -= term->right->number;
		else if (term_is_with_number(term, CALC_XOR))
			value ^= term->right->number;
		else if (term_is(term, CALC_SWAP_BYTES) && size == term->size)
			value = calculate(CALC_SWAP_BYTES, value, 0, size);
		else if (term->kind != TERM_PARAMETER && (term->kind < TERM_NARROWED || term->kind > TERM_PARTIAL))
			break;
	}
	return true;
}

bool term_is_consistent(const struct term *term)
{
	uint64_t value = 0;
	uint8_t known;

	if (!term || term->kind < TERM_NARROWED)
		return true;
	known = known_from_parts(term, &value);
	return agree(term->value, value, MIN(known, term->known)) && term_is_consistent(term->left) &&
	       term_is_consistent(term->right) && term_is_consistent(term->chooser);
}

struct term *term_without_offset(struct term *address, int64_t *offset)
{
	if (!term_is_with_number(address, CALC_ADD) || address->size != sizeof(uint64_t))
		return address;
	*offset = (int64_t)((uint64_t)*offset + address->right->number);
	return address->left;
}

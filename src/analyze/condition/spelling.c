#include "analyze/condition/spelling.h"

#include <inttypes.h>

#include "base/text.h"
#include "type/capability.h"
#include "type/errno.h"
#include "type/print.h"

#define DECIMAL_MAX 99999
/* Kernel addresses fill the upper half, and those of its variables the very top. */
#define LOWEST_VARIABLE UINT64_C(0xffffffff80000000)

#define PRINTED(namer, ...) arena_printf(&(namer)->replayed->arena, __VA_ARGS__)

/* A term that equals (whole >> shift) & mask. */
struct slice {
	struct term *whole;
	unsigned int shift;
	uint64_t mask;
};

/* The same, in the bits of a named operand: (operand & mask) >> shift, where a negative shift goes left. */
struct masked {
	struct phrase phrase;
	uint64_t mask;
	int shift;
	bool is_whole;
};

static uint64_t ones(unsigned int count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t shifted_right(uint64_t bits, int64_t count)
{
	if (count <= -64 || count >= 64)
		return 0;
	return count < 0 ? bits << -count : bits >> count;
}

static const char *socket_state_name(const struct namer *namer, uint64_t state)
{
	static const char *const names[] = { NULL,
					     "TCP_ESTABLISHED",
					     "TCP_SYN_SENT",
					     "TCP_SYN_RECV",
					     "TCP_FIN_WAIT1",
					     "TCP_FIN_WAIT2",
					     "TCP_TIME_WAIT",
					     "TCP_CLOSE",
					     "TCP_CLOSE_WAIT",
					     "TCP_LAST_ACK",
					     "TCP_LISTEN",
					     "TCP_CLOSING" };
	const struct symbol *function = catalog_symbol(namer->catalog, namer->replayed->compared_at);

	/* Netlink, and protocols in modules, number their states in their own ways. */
	if (!function || function->module || strstr(function->name, "netlink") || state >= COUNT_OF(names))
		return NULL;
	return names[state];
}

const char *value_name(struct namer *namer, const struct phrase *about, uint64_t value)
{
	const struct type *type = about->type;
	bool is_address = !type || type->kind == TYPE_POINTER;
	int64_t number = sign_extended(value, type ? type->size : 0);
	const struct fact_entry *variable;

	for (uint32_t i = 0; type && type->kind == TYPE_ENUM && i < type->count; i++)
		if (!low_bytes(type->enumerators[i].value ^ value, type->size))
			return type->enumerators[i].name;
	if (text_equal(about->name, "skc_state"))
		return socket_state_name(namer, value);
	if (text_equal(about->name, "cap") && type && type->kind == TYPE_INT && !*about->text)
		return capability_name(value);
	if (type && type->kind == TYPE_POINTER && !value)
		return "NULL";
	if (type && type->kind == TYPE_BOOL && value <= 1)
		return value ? "true" : "false";
	/* A negative number is an error only where it is a result, or stands in for a pointer. */
	if (type && type_can_hold_errno(type) && (is_address || ends_with(about->text, ")")) && number < 0 &&
	    number >= -MAX_ERRNO && errno_name((int)-number))
		return PRINTED(namer, "-%s", errno_name((int)-number));
	variable = is_address && value >= LOWEST_VARIABLE && number < -MAX_ERRNO
			   ? glossary_entry(catalog_glossary(namer->catalog), FACT_VARIABLE, value)
			   : NULL;
	return variable && !variable->offset ? PRINTED(namer, "&%s", variable->name) : NULL;
}

static struct phrase spell_mask(struct namer *namer, uint64_t mask, unsigned int width)
{
	uint64_t rest = ~mask & ones(width);
	bool is_inverted =
		width >= 32 && __builtin_popcountll(rest) < __builtin_popcountll(mask) && mask >> (width - 1);
	uint64_t shown = is_inverted ? rest : mask;

	return (struct phrase){ PRINTED(namer, shown < 10 ? "%s%" PRIu64 : "%s%#" PRIx64, is_inverted ? "~" : "",
					shown),
				.binding = BINDS_PREFIX };
}

/* `peer` is what it is compared with, or stands for. */
static struct phrase spell_number(struct namer *namer, uint64_t number, uint8_t size, const struct phrase *peer)
{
	const char *name = value_name(namer, peer, number);
	int64_t with_sign = sign_extended(number, size);
	bool is_signed = peer->type ? peer->type->is_signed : size >= sizeof(int);
	bool prefers_hex = (peer->type && number > 9 && value_prefers_hex(peer->type, peer->name)) ||
			   (number > (peer->name ? DECIMAL_MAX : PAGE_BYTES) && number % 1000);

	if (name)
		return (struct phrase){ name, .binding = BINDS_PREFIX };
	if (with_sign < 0 && with_sign >= -DECIMAL_MAX && is_signed)
		return (struct phrase){ PRINTED(namer, "%" PRId64, with_sign), .binding = BINDS_PREFIX };
	return (struct phrase){ PRINTED(namer, prefers_hex ? "%#" PRIx64 : "%" PRIu64, number),
				.binding = BINDS_POSTFIX };
}

static struct phrase joined(struct namer *namer, struct phrase left, const char *sign, struct phrase right,
			    enum binding binding)
{
	/* People do not trust the order of C's bitwise operators, so any mixture with them gets parentheses. */
	enum binding least = binding == BINDS_BITS    ? BINDS_PREFIX
			     : binding == BINDS_LOGIC ? BINDS_COMPARISON
						      : binding + 1;

	return (struct phrase){ PRINTED(namer, "%s %s %s", phrase_within(namer, left, least), sign,
					phrase_within(namer, right, least)),
				binding, .has_register = left.has_register || right.has_register,
				.is_guess = left.is_guess || right.is_guess };
}

static struct phrase prefixed(struct namer *namer, const char *prefix, struct phrase phrase, const struct type *type)
{
	return (struct phrase){ PRINTED(namer, "%s%s", prefix, phrase_within(namer, phrase, BINDS_PREFIX)),
				BINDS_PREFIX, type, .has_register = phrase.has_register, .is_guess = phrase.is_guess };
}

static struct phrase cast(struct namer *namer, struct phrase phrase, uint8_t size, bool is_signed)
{
	return prefixed(namer, PRINTED(namer, "(%c%d)", is_signed ? 's' : 'u', 8 * size), phrase,
			type_integer(size, is_signed));
}

static struct slice slice_of(struct namer *namer, struct term *term)
{
	struct slice slice = { term, 0, UINT64_MAX };

	for (;;) {
		struct term *whole = slice.whole, *passed = better_in_caller(namer, whole);
		bool is_cast = whole->kind == TERM_PARTIAL || whole->kind == TERM_EXTENDED;

		slice.mask &= shifted_right(ones(8 * whole->size), slice.shift);
		if (term_is_with_number(whole, CALC_AND))
			slice.mask &= shifted_right(whole->right->number, slice.shift);
		else if (term_is_with_number(whole, CALC_SHIFT_RIGHT) && slice.shift + whole->right->number < 64)
			slice.shift += whole->right->number;
		else if (!passed && whole->kind != TERM_NARROWED &&
			 (!is_cast || slice.mask << slice.shift > ones(8 * whole->left->size)))
			return slice;
		/* Above a parameter's own bytes, its register may hold anything. */
		if (passed && declared_type(namer, whole))
			slice.mask &= shifted_right(ones(8 * declared_type(namer, whole)->size), slice.shift);
		slice.whole = whole->left;
	}
}

static void find_value(struct operand *operand, const struct term *sliced, const struct masked *masked)
{
	const struct term *term = operand->term;
	int64_t in_word = operand->first_bit + 8 * (int64_t)term->offset_in_word;
	uint64_t value;
	uint8_t known = term_known(term, &value);

	operand->has_value = true;
	if (operand->first_bit >= 0 && operand->first_bit + operand->width <= 8 * (int64_t)MIN(known, term->size))
		operand->value = value >> operand->first_bit;
	else if (term->has_word && in_word >= 0 && in_word + operand->width <= 64)
		operand->value = term->word >> in_word;
	else if (masked->is_whole && masked->shift <= 0 && term_value(sliced, &value))
		operand->value = shifted_right(value, -masked->shift);
	else
		operand->has_value = false;
	operand->value &= ones(operand->width);
}

static struct phrase spell_calculation(struct namer *namer, struct term *term);

/* Whether the operands from `first` on have no names, and lack a value that the term which they make has. */
static bool is_better_as_register(const struct namer *namer, size_t first, const struct term *term)
{
	bool lacks_value = false;
	uint64_t value;

	for (size_t i = first; i < namer->operands.count; i++) {
		if (!namer->operands.items[i].phrase.has_register)
			return false;
		lacks_value |= !namer->operands.items[i].has_value;
	}
	return lacks_value && term->kind == TERM_CALCULATION && term->last.address &&
	       term->last.holder != CPU_NO_REGISTER && term_value(term, &value);
}

/* `takes_apart` is false for a calculation that is to be an operand itself. */
static struct masked spell_bits(struct namer *namer, struct term *term, struct slice slice, bool takes_apart)
{
	uint64_t bits = slice.mask << slice.shift;
	struct operand operand = { .width = 8 * slice.whole->size };
	bool is_operand = slice.whole->kind < TERM_NARROWED && slice.whole->kind != TERM_NUMBER;
	struct masked masked;

	if ((is_operand || !takes_apart) && bits)
		operand = name_operand(namer, slice.whole, __builtin_ctzll(bits), 64 - __builtin_clzll(bits));
	else
		operand.phrase = spell_calculation(namer, slice.whole);
	masked = (struct masked){ operand.phrase, shifted_right(bits, operand.first_bit) & ones(operand.width),
				  .shift = (int)(slice.shift - operand.first_bit) };
	masked.is_whole = masked.mask == ones(operand.width);
	if (operand.term && !namer->muted) {
		find_value(&operand, term, &masked);
		vec_push(&namer->operands, operand);
	}
	if (masked.is_whole || (masked.shift > 0 && masked.mask == (ones(operand.width) & ~ones(masked.shift))))
		masked.mask = 0;
	else if (!masked.shift && masked.mask == UINT32_MAX)
		masked = (struct masked){ cast(namer, masked.phrase, sizeof(uint32_t), false), .is_whole = true };
	else
		masked.phrase =
			joined(namer, masked.phrase, "&", spell_mask(namer, masked.mask, operand.width), BINDS_BITS);
	return masked;
}

static struct masked spell_slice(struct namer *namer, struct term *term)
{
	size_t operands = namer->operands.count;
	struct masked masked = spell_bits(namer, term, slice_of(namer, term), true);

	if (!is_better_as_register(namer, operands, term))
		return masked;
	namer->operands.count = operands;
	return spell_bits(namer, term, (struct slice){ term, 0, ones(8 * term->size) }, false);
}

static struct phrase with_shift(struct namer *namer, struct masked masked)
{
	const struct phrase count = { PRINTED(namer, "%d", abs(masked.shift)), .binding = BINDS_POSTFIX };

	return masked.shift ? joined(namer, masked.phrase, masked.shift < 0 ? "<<" : ">>", count, BINDS_BITS)
			    : masked.phrase;
}

struct phrase spell(struct namer *namer, struct term *term)
{
	return with_shift(namer, spell_slice(namer, term));
}

struct phrase spell_as(struct namer *namer, struct term *term, const struct member *parameter)
{
	if (term->kind == TERM_NUMBER)
		return spell_number(namer, term->number, term->size,
				    &(struct phrase){ "", .type = parameter->type, .name = parameter->name });
	return spell(namer, term);
}

static struct phrase spell_binary(struct namer *namer, struct term *term)
{
	static const struct {
		const char *sign;
		enum binding binding;
	} signs[] = {
		[CALC_ADD] = { "+", BINDS_SUM },
		[CALC_SUBTRACT] = { "-", BINDS_SUM },
		[CALC_MULTIPLY] = { "*", BINDS_PRODUCT },
		[CALC_AND] = { "&", BINDS_BITS },
		[CALC_OR] = { "|", BINDS_BITS },
		[CALC_XOR] = { "^", BINDS_BITS },
		[CALC_SHIFT_LEFT] = { "<<", BINDS_BITS },
		[CALC_SHIFT_RIGHT] = { ">>", BINDS_BITS },
		[CALC_SHIFT_SIGNED] = { ">>", BINDS_BITS },
	};
	bool is_number = term->right->kind == TERM_NUMBER;
	int64_t number = is_number ? sign_extended(term->right->number, term->size) : 0;
	bool subtracts = term_is(term, CALC_ADD) && number < 0 && number >= INT32_MIN;
	struct phrase left = spell(namer, term->left), right, made;

	if (term_is(term, CALC_XOR) && number == -1)
		return prefixed(namer, "~", left, left.type);
	if (term_is(term, CALC_SUBTRACT) && term->left->kind == TERM_NUMBER && !term->left->number)
		return prefixed(namer, "-", spell(namer, term->right), NULL);
	if (term_is(term, CALC_SHIFT_SIGNED) && (!left.type || !left.type->is_signed))
		left = cast(namer, left, term->size, true);
	/* The code counts in bytes, where C would count in objects. */
	if (left.type && left.type->kind == TYPE_POINTER && signs[term->calculation].binding == BINDS_SUM &&
	    left.type->target->size > 1)
		left = prefixed(namer, "(void *)", left, NULL);
	if (is_number && term->calculation >= CALC_AND && term->calculation <= CALC_XOR)
		right = spell_mask(namer, term->right->number, 8 * term->size);
	else if (term->calculation >= CALC_SHIFT_LEFT && term->right->kind == TERM_NARROWED)
		right = spell(namer, term_narrowed(&namer->replayed->arena, term->right->left, sizeof(int)));
	else
		right = spell(namer,
			      subtracts ? term_number(&namer->replayed->arena, -number, term->size) : term->right);
	made = joined(namer, left, subtracts ? "-" : signs[term->calculation].sign, right,
		      signs[term->calculation].binding);
	if (left.type && left.type->kind == TYPE_INT && left.type->size == term->size && is_number)
		made.type = type_integer(term->size, left.type->is_signed);
	return made;
}

/* Any term that is no operand, and no slice of another. */
static struct phrase spell_calculation(struct namer *namer, struct term *term)
{
	struct phrase phrase, chooser, chosen;

	switch (term->kind) {
	case TERM_NUMBER:
		return spell_number(namer, term->number, term->size, &(struct phrase){ .text = "" });
	case TERM_EXTENDED:
		phrase = spell(namer, term->left);
		return !phrase.type || phrase.type->is_signed ? phrase : cast(namer, phrase, term->left->size, true);
	case TERM_COMPARISON:
		return spell_truth(namer, term, true);
	case TERM_CHOICE:
		chooser = spell_truth(namer, term->chooser, true);
		chosen = spell(namer, term->right);
		phrase = joined(namer, chosen, ":", spell(namer, term->left), BINDS_CHOICE);
		phrase.text = PRINTED(namer, "%s ? %s", phrase_within(namer, chooser, BINDS_COMPARISON), phrase.text);
		phrase.has_register |= chooser.has_register;
		return phrase;
	case TERM_CALCULATION:
		if (term_is(term, CALC_SWAP_BYTES)) {
			phrase = spell(namer, term->left);
			return (struct phrase){ PRINTED(namer, "swab%d(%s)", 8 * term->size, phrase.text),
						BINDS_POSTFIX, type_integer(term->size, false),
						.has_register = phrase.has_register };
		}
		return name_address(namer, term, &phrase) ? phrase : spell_binary(namer, term);
	default:
		return name_operand(namer, term, 0, 8 * (int64_t)term->size).phrase;
	}
}

static const char *sign_of(enum condition condition)
{
	static const char *const signs[] = { "==", "!=", "<", ">=", ">", "<=", "<", ">=", ">", "<=" };

	return signs[condition];
}

static enum condition mirrored(enum condition condition)
{
	if (condition <= CONDITION_NOT_EQUAL)
		return condition;
	return condition / 2 % 2 ? condition + 2 : condition - 2;
}

/* Makes plain which of C's comparisons it is, where the type of a side would suggest the other. */
static struct phrase with_signedness(struct namer *namer, struct phrase phrase, enum condition condition, uint8_t size)
{
	bool is_signed = condition >= CONDITION_LESS;
	const struct type *type = phrase.type;

	if (!type || type->is_signed == is_signed || (is_signed && type->size < size))
		return phrase;
	if (starts_with(phrase.text, "(u32)"))
		phrase.text += strlen("(u32)");
	return cast(namer, phrase, size, is_signed);
}

static struct phrase spell_equality(struct namer *namer, struct term *left, uint64_t number, bool is_equal)
{
	struct masked masked = spell_slice(namer, left);
	const struct type *type = masked.phrase.type;
	uint64_t unshifted = shifted_right(number, -masked.shift);
	bool is_truth = masked.mask || (type && (type->kind == TYPE_POINTER || type->kind == TYPE_BOOL));

	/* Bits that a shift would drop are masked off, or are none of the operand's. */
	if ((masked.shift > 0 && !masked.mask) || shifted_right(unshifted, masked.shift) != number) {
		masked = (struct masked){ .phrase = with_shift(namer, masked) };
		unshifted = number;
	}
	if (!number && is_truth)
		return is_equal ? prefixed(namer, "!", masked.phrase, NULL) : masked.phrase;
	return joined(namer, masked.phrase, is_equal ? "==" : "!=",
		      masked.mask ? spell_mask(namer, unshifted, 0)
				  : spell_number(namer, unshifted, left->size, &masked.phrase),
		      BINDS_COMPARISON);
}

/* Compilers test `low <= x && x <= high` as `x - low <= high - low`, without signs. */
static bool spell_range(struct namer *namer, struct term *left, enum condition condition, uint64_t span,
			struct phrase *phrase)
{
	int64_t low = term_is_with_number(left, CALC_ADD)
			      ? (int64_t)-(uint64_t)sign_extended(left->right->number, left->size)
			      : 0;
	bool is_outside = condition == CONDITION_ABOVE || condition == CONDITION_NOT_BELOW;
	struct phrase tested;

	span -= condition == CONDITION_BELOW || condition == CONDITION_NOT_BELOW;
	/* The range may be the one that lies just below. */
	if (sign_extended(span, left->size) < -1 && low > 0) {
		low += sign_extended(span, left->size) + 1;
		span = -(uint64_t)sign_extended(span, left->size) - 2;
		is_outside = !is_outside;
	}
	if (low <= 0 || condition >= CONDITION_LESS || (uint64_t)low > ones(8 * left->size - 1) ||
	    span > ones(8 * left->size - 1) - low)
		return false;
	tested = spell(namer, left->left);
	*phrase = joined(namer,
			 joined(namer, tested, is_outside ? "<" : ">=", spell_number(namer, low, left->size, &tested),
				BINDS_COMPARISON),
			 is_outside ? "||" : "&&",
			 joined(namer, tested, is_outside ? ">" : "<=",
				spell_number(namer, low + span, left->size, &tested), BINDS_COMPARISON),
			 BINDS_LOGIC);
	return true;
}

static bool is_truth(const struct term *term)
{
	if (term->kind == TERM_NARROWED || term->kind == TERM_PARTIAL)
		return is_truth(term->left);
	if (term_is(term, CALC_AND) || term_is(term, CALC_OR))
		return is_truth(term->left) && is_truth(term->right);
	return term->kind == TERM_COMPARISON;
}

static bool is_round(uint64_t number)
{
	return number >= 10 && (number % 10 == 0 || !(number & (number - 1)));
}

static struct phrase spell_against_number(struct namer *namer, struct term *left, enum condition condition,
					  uint64_t number, uint8_t size)
{
	struct arena *arena = &namer->replayed->arena;
	bool is_equal = condition == CONDITION_EQUAL;
	struct masked masked;
	struct phrase phrase;

	if (condition <= CONDITION_NOT_EQUAL) {
		if (!number && is_truth(left))
			return spell_truth(namer, left, !is_equal);
		if (!number && (term_is(left, CALC_SUBTRACT) || term_is(left, CALC_XOR)) && !is_truth(left->left))
			return spell_truth(namer, term_compared(arena, condition, left->left, left->right, size), true);
		if (term_is_with_number(left, CALC_ADD) && left->size == size && left->left->size == size)
			return spell_against_number(namer, left->left, condition,
						    low_bytes(number - left->right->number, size), size);
		return spell_equality(namer, left, number, is_equal);
	}
	if (spell_range(namer, left, condition, number, &phrase))
		return phrase;
	masked = spell_slice(namer, left);
	/* A bit-field is compared where it lies. */
	if (masked.shift < 0 && (condition & ~1U) == CONDITION_ABOVE) {
		number = shifted_right(number, -masked.shift);
		masked.shift = 0;
	}
	phrase = with_shift(namer, masked);
	if (number == -(uint64_t)MAX_ERRNO - 1 && (condition & ~1U) == CONDITION_ABOVE)
		return (struct phrase){ PRINTED(namer, "%sIS_ERR(%s)", condition & 1 ? "!" : "", phrase.text),
					BINDS_PREFIX, .has_register = phrase.has_register };
	/* The lowest bits of a pointer may be flags. */
	if (phrase.type && phrase.type->kind == TYPE_POINTER && number < sizeof(void *) &&
	    (condition & ~1U) == CONDITION_ABOVE)
		return condition == CONDITION_ABOVE ? phrase : prefixed(namer, "!", phrase, NULL);
	/* Compilers turn `>= 1000` into `> 999`. */
	if (condition / 2 % 2 == 0 && is_round(number + 1) && number + 1 < ones(8 * size - 1)) {
		condition = (condition - 2) ^ 1;
		number++;
	}
	phrase = with_signedness(namer, phrase, condition, size);
	phrase.type = phrase.type ?: type_integer(size, condition >= CONDITION_LESS);
	return joined(namer, phrase, sign_of(condition), spell_number(namer, number, size, &phrase), BINDS_COMPARISON);
}

struct phrase spell_truth(struct namer *namer, struct term *term, bool holds)
{
	enum condition condition = term->condition ^ !holds;
	struct phrase left, right;

	if (!is_truth(term))
		return spell_equality(namer, term, 0, !holds);
	if (term->kind == TERM_NARROWED || term->kind == TERM_PARTIAL)
		return spell_truth(namer, term->left, holds);
	if (term->kind == TERM_CALCULATION) {
		left = spell_truth(namer, term->left, holds);
		return joined(namer, left, term_is(term, CALC_OR) == holds ? "||" : "&&",
			      spell_truth(namer, term->right, holds), BINDS_LOGIC);
	}
	if (term->right->kind == TERM_NUMBER)
		return spell_against_number(namer, term->left, condition, term->right->number, term->number);
	if (term->left->kind == TERM_NUMBER)
		return spell_against_number(namer, term->right, mirrored(condition), term->left->number, term->number);
	left = spell(namer, term->left);
	right = spell(namer, term->right);
	if (condition > CONDITION_NOT_EQUAL) {
		left = with_signedness(namer, left, condition, term->number);
		right = with_signedness(namer, right, condition, term->number);
	}
	return joined(namer, left, sign_of(condition), right, BINDS_COMPARISON);
}

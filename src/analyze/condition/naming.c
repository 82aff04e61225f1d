#include "analyze/condition/naming.h"

#include <inttypes.h>

#include "analyze/condition/guess.h"
#include "analyze/condition/member.h"
#include "analyze/condition/spelling.h"
#include "base/text.h"
#include "sym/demangle.h"

#define WORD_BITS 64
#define ARGUMENTS_LENGTH_MAX 56
#define BASE_LENGTH_MAX 80
#define CALL_AS_BASE_LENGTH_MAX 32
#define CALLS_SEARCHED 64
#define WORK_OF_A_GUESS 100
/* No member lies further out, and offsets in bits cannot overflow. */
#define OFFSET_MAX (1 << 24)

/* base + index * scale + offset */
struct address {
	struct term *base, *index;
	uint64_t scale;
	int64_t offset;
};

/* An object that an address lies in. */
struct anchor {
	struct phrase phrase; /* the object itself if `is_variable`, else a pointer to it */
	const struct type *type;
	int64_t offset; /* of the address, in it */
	bool is_variable;
};

#define PRINTED(namer, ...) arena_printf(&(namer)->replayed->arena, __VA_ARGS__)

static struct glossary *glossary_of(const struct namer *namer)
{
	return catalog_glossary(namer->catalog);
}

const char *phrase_within(struct namer *namer, struct phrase phrase, enum binding least)
{
	return phrase.binding < least ? PRINTED(namer, "(%s)", phrase.text) : phrase.text;
}

static const struct member *declared_parameter(struct namer *namer, const struct call *call, uint64_t number)
{
	const struct type *prototype = prototype_of(namer->catalog, call->function);
	size_t index = parameter_index(prototype, number);

	return index == SIZE_MAX ? NULL : &type_members(prototype).items[index];
}

const struct type *declared_type(struct namer *namer, const struct term *term)
{
	const struct type *prototype =
		term->kind == TERM_RESULT ? prototype_of(namer->catalog, term->call->function) : NULL;
	const struct member *parameter =
		term->kind == TERM_PARAMETER ? declared_parameter(namer, term->call, term->number) : NULL;

	if (parameter)
		return parameter->type;
	return prototype && prototype->target->size ? prototype->target : NULL;
}

static const struct type *pointee(const struct type *type)
{
	return type && type->kind == TYPE_POINTER && type->target->kind != TYPE_VOID ? type->target : NULL;
}

static struct term *uncast(struct term *term)
{
	while (term->kind >= TERM_NARROWED && term->kind <= TERM_PARTIAL)
		term = term->left;
	return term;
}

struct term *better_in_caller(struct namer *namer, struct term *parameter)
{
	struct term *passed = parameter->kind == TERM_PARAMETER && parameter->left ? uncast(parameter->left) : NULL;
	const struct type *type = passed ? declared_type(namer, parameter) : NULL;
	struct term *first = passed;

	if (!passed || passed->kind == TERM_UNKNOWN || passed->kind == TERM_NUMBER)
		return NULL;
	if (!type)
		return passed->kind == TERM_PARAMETER || passed->kind == TERM_LOAD || passed->kind == TERM_RESULT
			       ? parameter->left
			       : NULL;
	while (first->kind == TERM_PARAMETER && first->left)
		first = uncast(first->left);
	if (type->kind == TYPE_POINTER || first->kind != TERM_LOAD)
		return NULL;
	return name_operand(namer, first, 0, 8 * (int64_t)MIN(first->size, type->size)).phrase.name ? parameter->left
												    : NULL;
}

/* The variable that debug symbols have in a register there, or NULL. */
static const struct fact_entry *local_in(struct namer *namer, struct sight sight)
{
	const struct fact *locals = sight.address && sight.holder != CPU_NO_REGISTER
					    ? glossary_fact(glossary_of(namer), FACT_LOCALS, sight.address)
					    : NULL;

	for (size_t i = 0; locals && i < locals->count; i++)
		if (locals->entries[i].holder == sight.holder)
			return &locals->entries[i];
	return NULL;
}

static struct phrase variable_phrase(const char *name, const struct type *type)
{
	return (struct phrase){ name, BINDS_POSTFIX, type && type->size ? type : NULL, .name = name };
}

static struct phrase name_by_register(struct namer *namer, const struct term *term)
{
	const struct term *held = term->last.address || !term->whole ? term : term->whole;
	struct sight sight = held->last.address ? held->last : held->first;
	const struct fact_entry *local = local_in(namer, held->last) ?: local_in(namer, held->first);
	const char *name =
		sight.address && sight.holder != CPU_NO_REGISTER ? arch.register_name(sight.holder) : "unknown";

	if (local && local->type->size <= sizeof(uint64_t))
		return variable_phrase(local->name, local->type);
	return (struct phrase){ name, BINDS_POSTFIX, .has_register = true };
}

/* The numbers among the arguments of a tested call are operands too. */
static const char *name_argument(struct namer *namer, struct term *argument, const struct member *parameter)
{
	bool is_number = type_is_integer(parameter->type);
	const char *source = namer->source;
	size_t operands = namer->operands.count;
	struct phrase phrase;

	namer->source = source ?: parameter->name;
	namer->muted += !is_number;
	phrase = spell_as(namer, term_narrowed(&namer->replayed->arena, argument, MAX(parameter->type->size, 1)),
			  parameter);
	namer->muted -= !is_number;
	namer->source = source;
	if (!phrase.has_register && !phrase.is_guess)
		return phrase.text;
	namer->operands.count = operands;
	return "...";
}

static struct phrase name_call(struct namer *namer, const struct term *result)
{
	const struct call *call = result->call;
	const struct type *prototype = prototype_of(namer->catalog, call->function);
	size_t count = prototype ? type_members(prototype).count : 0, operands = namer->operands.count;
	bool is_whole = prototype && count <= ARGUMENT_REGISTERS && namer->depth < NESTING_WITH_ARGUMENTS;
	cleanup_free char *name = source_name(call->function->name);
	cleanup_buffer struct buffer arguments = { 0 };

	for (size_t i = 0; is_whole && i < count; i++) {
		is_whole = parameter_index(prototype, i) == i;
		if (is_whole)
			put_format(&arguments, "%s%s", i ? ", " : "",
				   name_argument(namer, call->arguments[i], &type_members(prototype).items[i]));
	}
	if (!is_whole || arguments.size > ARGUMENTS_LENGTH_MAX) {
		arguments.size = 0;
		namer->operands.count = operands;
	}
	if (!arguments.size && (!prototype || count || prototype->is_variadic))
		put_text(&arguments, "...");
	else if (prototype && prototype->is_variadic)
		put_text(&arguments, ", ...");
	return (struct phrase){ PRINTED(namer, "%s(%s)", name, buffer_text(&arguments)), BINDS_POSTFIX,
				.type = declared_type(namer, result) };
}

/* The lowest bits of a pointer are often flags, which are cleared before it is followed. */
static struct term *without_tag(struct term *pointer)
{
	bool is_tagged = term_is_with_number(pointer, CALC_AND) && ~pointer->right->number < sizeof(uint64_t);

	return is_tagged && pointer->left->kind == TERM_RESULT ? pointer->left : pointer;
}

static bool is_scaled(const struct term *term)
{
	return term_is_with_number(term, CALC_MULTIPLY) || term_is_with_number(term, CALC_SHIFT_LEFT);
}

/* Compilers may add part of an array's offset to the index. */
static void take_index(struct address *address, struct term *index)
{
	for (address->scale = 1;; index = index->left) {
		if (term_is_with_number(index, CALC_MULTIPLY))
			address->scale *= index->right->number;
		else if (term_is_with_number(index, CALC_SHIFT_LEFT))
			address->scale <<= index->right->number % 32;
		else if (term_is_with_number(index, CALC_ADD) && index->size == sizeof(uint64_t))
			address->offset = (int64_t)(address->offset + index->right->number * address->scale);
		else
			break;
	}
	address->index = index;
}

static struct address split_address(struct term *term, int64_t offset)
{
	struct address address = { .offset = offset };

	address.base = term_without_offset(term, &address.offset);
	if (term_is(address.base, CALC_ADD)) {
		bool is_first = is_scaled(address.base->left) || address.base->left->size < sizeof(uint64_t) ||
				address.base->left->kind == TERM_EXTENDED;

		take_index(&address, is_first ? address.base->left : address.base->right);
		address.base = is_first ? address.base->right : address.base->left;
	}
	address.base = without_tag(address.base);
	return address;
}

static struct phrase spell_base(struct namer *namer, struct term *base)
{
	struct phrase phrase, local;

	namer->muted++;
	phrase = spell(namer, base);
	namer->muted--;
	if (base->kind == TERM_RESULT && strlen(phrase.text) > CALL_AS_BASE_LENGTH_MAX && strchr(phrase.text, '('))
		phrase.text = PRINTED(namer, "%.*s(...)", (int)strcspn(phrase.text, "("), phrase.text);
	if (!phrase.has_register && base->kind != TERM_RESULT && strlen(phrase.text) <= BASE_LENGTH_MAX)
		return phrase;
	local = name_by_register(namer, base);
	if (!local.has_register && pointee(local.type))
		return local;
	if (strlen(phrase.text) <= BASE_LENGTH_MAX || !phrase.type)
		return phrase;
	return (struct phrase){ PRINTED(namer, "(%s)%s", phrase.type->name, local.text), BINDS_PREFIX, phrase.type,
				.has_register = true };
}

static bool take_member(struct namer *namer, const struct anchor *anchor, const struct address *address,
			struct access access, struct operand *operand)
{
	struct found_member found;
	const char *owner = phrase_within(namer, anchor->phrase, BINDS_POSTFIX), *limit;
	uint64_t index = 0;
	const struct fact_entry *setting = NULL;

	if (!anchor->type || anchor->offset <= -OFFSET_MAX || anchor->offset >= OFFSET_MAX)
		return false;
	access.first_bit += 8 * anchor->offset;
	access.end_bit += 8 * anchor->offset;
	if (!member_find(&namer->replayed->arena, anchor->type, &access, &found))
		return false;
	operand->phrase =
		(struct phrase){ PRINTED(namer, "%s%s", owner, found.path),
				 BINDS_POSTFIX,
				 found.is_type_certain || found.type->kind != TYPE_POINTER ? found.type : NULL,
				 found.name ?: anchor->phrase.name,
				 anchor->phrase.has_register,
				 anchor->phrase.is_guess };
	if (anchor->is_variable && starts_with(found.path, "->")) {
		operand->phrase.text = PRINTED(namer, "%s.%s", owner, found.path + strlen("->"));
	} else if (!anchor->is_variable && !*found.path) {
		operand->phrase.text = PRINTED(namer, "*%s", phrase_within(namer, anchor->phrase, BINDS_PREFIX));
		operand->phrase.binding = BINDS_PREFIX;
	}
	operand->first_bit = found.first_bit - 8 * anchor->offset;
	operand->width = found.width;
	operand->rivals = found.rivals;
	if (!namer->muted && type_is_aggregate(anchor->type) && type_is_integer(found.type) &&
	    (!address->index || term_value(address->index, &index)))
		setting =
			glossary_entry(glossary_of(namer), FACT_MEMBER_SETTING,
				       member_setting_key(anchor->type, found.first_bit / 8 + index * address->scale));
	limit = strstr(found.path, "[RLIMIT_");
	operand->setting = limit ? arena_strndup(&namer->replayed->arena, limit + 1, strcspn(limit + 1, "]")) : NULL;
	operand->setting = setting ? setting->name : operand->setting;
	return true;
}

/* A callee that copies from user memory fills its first argument with what the second points to. */
static bool anchor_of_copy(struct namer *namer, const struct call *call, struct anchor *anchor)
{
	if (!strstr(call->function->name, "copy_from_user"))
		return false;
	anchor->phrase = spell_base(namer, call->arguments[1]);
	anchor->type = pointee(anchor->phrase.type);
	return !anchor->phrase.has_register;
}

/* Two variables that were passed as parameters of one name are told apart by a number. */
static const char *borrow_name(struct namer *namer, const char *name, struct term *address)
{
	unsigned int namesakes = 0;

	for (size_t i = 0; i < BORROWED_MAX; i++) {
		int64_t own = 0, other = 0;

		if (!namer->borrowed[i]) {
			namer->borrowed[i] = name;
			namer->borrowers[i] = address;
		}
		if (!text_equal(namer->borrowed[i], name))
			continue;
		if (term_without_offset(namer->borrowers[i], &other) == term_without_offset(address, &own) &&
		    own == other)
			break;
		namesakes++;
	}
	return namesakes ? PRINTED(namer, "%s%u", name, namesakes + 1) : name;
}

/* An object that was passed to a callee has the type of that parameter, and borrows its name. */
static bool find_by_use(struct namer *namer, const struct address *address, const struct access *access,
			struct operand *operand)
{
	const call_vec *calls = &namer->replayed->calls;

	for (size_t back = 1; back <= MIN(calls->count, CALLS_SEARCHED); back++) {
		const struct call *call = calls->items[calls->count - back];

		for (size_t i = 0; call->function && i < ARGUMENT_REGISTERS; i++) {
			struct address lent = split_address(call->arguments[i], 0);
			struct anchor anchor = { .offset = (int64_t)((uint64_t)address->offset - lent.offset) };
			const struct member *parameter;

			if (lent.base != address->base || lent.index || anchor.offset < 0)
				continue;
			parameter = declared_parameter(namer, call, i);
			if (!parameter || !parameter->name)
				continue;
			if (i || !anchor_of_copy(namer, call, &anchor)) {
				anchor.phrase = (struct phrase){ 0 };
				anchor.type = pointee(parameter->type);
				anchor.is_variable = address->base->kind == TERM_STACK;
			}
			/* What lies past a scalar on the stack is another variable. */
			if (!anchor.type || anchor.offset >= anchor.type->size || anchor.type->is_char)
				continue;
			if (!anchor.phrase.text)
				anchor.phrase = variable_phrase(borrow_name(namer, parameter->name, call->arguments[i]),
								parameter->type);
			if (take_member(namer, &anchor, address, *access, operand))
				return true;
		}
	}
	return false;
}

static bool find_on_stack(struct namer *namer, const struct term *load, const struct address *address,
			  const struct access *access, struct operand *operand)
{
	const struct call *frame = load->call;
	const struct fact *locals = frame && frame->stack == address->base
					    ? glossary_fact(glossary_of(namer), FACT_LOCALS, load->origin.address)
					    : NULL;

	for (size_t i = 0; locals && i < locals->count; i++) {
		const struct fact_entry *local = &locals->entries[i];
		uint64_t offset = (uint64_t)address->offset - frame->frame - local->offset;
		const struct anchor anchor = { variable_phrase(local->name, local->type), local->type, (int64_t)offset,
					       true };

		if (local->holder == CPU_NO_REGISTER && offset < local->type->size &&
		    take_member(namer, &anchor, address, *access, operand))
			return true;
	}
	return false;
}

/* A pointer that the code has derived, as container_of() does, has a type only in debug symbols. */
static bool find_by_local(struct namer *namer, const struct term *load, const struct address *address,
			  const struct access *access, struct operand *operand)
{
	const struct fact_entry *local = load->pointer ? local_in(namer, load->origin) : NULL;
	struct address held = local ? split_address(load->pointer, 0) : (struct address){ 0 };

	if (!local || held.base != address->base || held.index)
		return false;
	return take_member(namer,
			   &(struct anchor){ variable_phrase(local->name, local->type), pointee(local->type),
					     .offset = (int64_t)((uint64_t)address->offset - held.offset) },
			   address, *access, operand);
}

static bool find_by_guess(struct namer *namer, const struct anchor *declared, const struct address *address,
			  const struct access *access, struct operand *operand)
{
	struct anchor anchor = *declared;
	struct guessed_object guess;

	namer->work += WORK_OF_A_GUESS;
	if (namer->work >= NAMING_WORK_MAX ||
	    !guess_object(namer->catalog, namer->replayed, address->base, declared->type, &guess))
		return false;
	anchor.type = guess.type;
	anchor.offset = (int64_t)((uint64_t)anchor.offset + guess.offset);
	anchor.phrase.is_guess = true;
	anchor.phrase.binding = guess.offset ? BINDS_POSTFIX : BINDS_PREFIX;
	if (guess.offset)
		anchor.phrase.text = PRINTED(namer, "container_of(%s, struct %s, %s)", declared->phrase.text,
					     guess.type->tag, guess.member ?: "");
	else
		anchor.phrase.text = PRINTED(namer, "(struct %s *)%s", guess.type->tag,
					     phrase_within(namer, declared->phrase, BINDS_PREFIX));
	return take_member(namer, &anchor, address, *access, operand);
}

/* A helper's `atomic_t *v` says nothing, but its caller may have passed the address of a member. */
static bool is_vague(const struct type *target)
{
	return !target || !type_is_aggregate(target) || target->size <= sizeof(uint64_t);
}

static bool find_member(struct namer *namer, const struct term *load, struct address address,
			const struct access *access, struct operand *operand)
{
	struct anchor anchor = { .offset = address.offset };
	struct term *base = address.base;

	if (base->kind == TERM_STACK)
		return find_on_stack(namer, load, &address, access, operand) ||
		       find_by_use(namer, &address, access, operand);
	anchor.phrase = spell_base(namer, base);
	anchor.type = pointee(anchor.phrase.type);
	if (base->kind == TERM_PARAMETER && base->left && is_vague(anchor.type) && namer->work++ < NAMING_WORK_MAX) {
		struct address passed = split_address(base->left, address.offset);
		bool is_simple = !passed.index && passed.base->kind != TERM_STACK && passed.base->kind != TERM_NUMBER;

		passed.index = address.index;
		passed.scale = address.scale;
		if (is_simple && find_member(namer, load, passed, access, operand) && !operand->phrase.has_register)
			return true;
	}
	return take_member(namer, &anchor, &address, *access, operand) ||
	       find_by_local(namer, load, &address, access, operand) || find_by_use(namer, &address, access, operand) ||
	       find_by_guess(namer, &anchor, &address, access, operand);
}

static bool find_global(struct namer *namer, uint64_t location, const struct term *load, struct operand *operand)
{
	const struct fact_entry *variable = glossary_entry(glossary_of(namer), FACT_VARIABLE, location);
	const struct fact_entry *setting = variable && !variable->type->size && !namer->muted
						   ? glossary_entry(glossary_of(namer), FACT_SETTING, location)
						   : NULL;

	if (!variable)
		return false;
	operand->phrase = variable_phrase(variable->name, variable->type);
	operand->setting = setting ? setting->name : NULL;
	if (variable->offset)
		operand->phrase = (struct phrase){ PRINTED(namer, "*(u%d *)((void *)&%s + %" PRId64 ")", 8 * load->size,
							   variable->name, variable->offset),
						   BINDS_PREFIX, .name = variable->name };
	return true;
}

static struct phrase name_raw_load(struct namer *namer, struct term *load, const struct address *address)
{
	struct phrase local = name_by_register(namer, load), base;
	int64_t offset = 0;
	struct term *rest = term_without_offset(load->left, &offset);

	if (address->base->kind == TERM_STACK && local.has_register)
		return (struct phrase){ "local", BINDS_POSTFIX, .has_register = true };
	if (!local.has_register || rest != address->base || rest->kind == TERM_PRIVATE_AREA)
		return local;
	base = spell_base(namer, rest);
	if (base.has_register && load->last.address && load->last.holder != CPU_NO_REGISTER)
		return local;
	if (!offset)
		return (struct phrase){ PRINTED(namer, "*(u%d *)%s", 8 * load->size,
						phrase_within(namer, base, BINDS_PREFIX)),
					BINDS_PREFIX, .has_register = true };
	return (struct phrase){ PRINTED(namer, "*(u%d *)((void *)%s %c %#" PRIx64 ")", 8 * load->size,
					phrase_within(namer, base, BINDS_PREFIX), offset < 0 ? '-' : '+',
					offset < 0 ? -(uint64_t)offset : (uint64_t)offset),
				BINDS_PREFIX, .has_register = true };
}

static void name_load(struct namer *namer, struct term *load, struct access access, struct operand *operand)
{
	struct address address = split_address(load->left, 0);
	size_t operands = namer->operands.count;
	bool is_found;

	if (address.index) {
		access.index = spell(namer, address.index).text;
		access.scale = address.scale;
	}
	if (address.base->kind == TERM_NUMBER)
		is_found = !address.index && find_global(namer, address.base->number, load, operand);
	else if (address.base->kind == TERM_PRIVATE_AREA)
		is_found = !address.index && !location_object(load->origin.address) &&
			   find_global(namer, address.offset, load, operand);
	else
		is_found = find_member(namer, load, address, &access, operand);
	if (is_found)
		return;
	namer->operands.count = operands;
	*operand = (struct operand){ name_raw_load(namer, load, &address), load, .width = 8 * load->size };
}

struct operand name_operand(struct namer *namer, struct term *term, int64_t first_bit, int64_t end_bit)
{
	struct operand operand = { .term = term, .width = 8 * term->size };
	bool is_lost = namer->depth >= NESTING_MAX || namer->work++ >= NAMING_WORK_MAX;
	const struct member *parameter =
		term->kind == TERM_PARAMETER ? declared_parameter(namer, term->call, term->number) : NULL;
	const struct type *type;

	namer->depth++;
	if (term->kind == TERM_LOAD && !is_lost) {
		name_load(namer, term,
			  (struct access){ first_bit, end_bit,
					   .wants_pointer = namer->muted && !first_bit && end_bit == WORD_BITS,
					   .source = namer->source },
			  &operand);
		namer->depth--;
		return operand;
	}
	if (parameter && parameter->name)
		operand.phrase = variable_phrase(parameter->name, parameter->type);
	else if (term->kind == TERM_RESULT && term->call->function && !is_lost)
		operand.phrase = name_call(namer, term);
	else
		operand.phrase = name_by_register(namer, term);
	namer->depth--;
	type = operand.phrase.type;
	/* A struct that is passed in a register, such as kuid_t, is as good as its one member. */
	if (type && type_is_aggregate(type) && !is_lost &&
	    take_member(namer, &(struct anchor){ operand.phrase, type, 0, true }, &(struct address){ 0 },
			(struct access){ first_bit, .end_bit = end_bit }, &operand))
		return operand;
	if (type && !type_is_integer(type) && type->kind != TYPE_POINTER)
		operand.phrase.type = NULL;
	operand.width = MIN(operand.width, operand.phrase.type ? 8 * type->size : (uint32_t)ROUND_UP(end_bit, 32));
	return operand;
}

bool name_address(struct namer *namer, struct term *term, struct phrase *phrase)
{
	struct address address = split_address(term, 0);
	struct anchor anchor = { .offset = address.offset };
	struct operand operand = { 0 };
	bool is_found;

	if (address.index || address.base == term || address.base->kind == TERM_NUMBER ||
	    term->size != sizeof(uint64_t))
		return false;
	anchor.phrase = spell_base(namer, address.base);
	anchor.type = pointee(anchor.phrase.type);
	namer->muted++;
	is_found = take_member(namer, &anchor, &address, (struct access){ 0, 8, .wants_address = true }, &operand);
	namer->muted--;
	is_found &= !operand.rivals;
	if (is_found)
		*phrase = (struct phrase){ PRINTED(namer, "&%s", operand.phrase.text), BINDS_PREFIX,
					   operand.phrase.type
						   ? type_pointer_to(&namer->replayed->arena, operand.phrase.type)
						   : NULL,
					   .has_register = operand.phrase.has_register };
	return is_found;
}

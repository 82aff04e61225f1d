#include "analyze/condition/condition.h"

#include <arpa/inet.h>

#include "analyze/condition/spelling.h"
#include "analyze/path/site.h"
#include "base/text.h"
#include "type/print.h"

/* Of the parameters and results before a condition, this many may be its objects. */
#define POINTERS_MAX 16

static void keep_text(char *kept, size_t size, const char *text)
{
	if (snprintf(kept, size, "%s", text ?: "") >= (int)size)
		memcpy(kept + size - sizeof("..."), "...", sizeof("..."));
}

static enum value_form form_of(const struct operand *operand)
{
	const struct type *type = operand->phrase.type;

	if (!type)
		return operand->value > UINT32_MAX / 2 ? VALUE_HEX : VALUE_UNSIGNED;
	if (type->kind == TYPE_POINTER)
		return VALUE_POINTER;
	if (type->is_signed && operand->value >> (operand->width - 1))
		return VALUE_SIGNED;
	if (type->style == NUMBER_OCTAL)
		return VALUE_OCTAL;
	return value_prefers_hex(type, operand->phrase.name) || operand->value > UINT32_MAX ? VALUE_HEX
											    : VALUE_UNSIGNED;
}

static bool is_repeated(const struct namer *namer, const struct operand *operand)
{
	for (const struct operand *earlier = namer->operands.items; earlier < operand; earlier++)
		if (text_equal(earlier->phrase.text, operand->phrase.text) && earlier->has_value &&
		    earlier->value == operand->value)
			return true;
	return false;
}

static void add_value(struct namer *namer, const struct operand *operand, struct rebuilt_condition *condition)
{
	struct tested_value *value = &condition->values[condition->value_count++];

	value->form = form_of(operand);
	value->value = operand->value | (value->form == VALUE_SIGNED ? UINT64_MAX << (operand->width - 1) : 0);
	keep_text(value->expression, sizeof(value->expression), operand->phrase.text);
	keep_text(value->name, sizeof(value->name), value_name(namer, &operand->phrase, operand->value));
	keep_text(value->setting, sizeof(value->setting), operand->setting);
	keep_text(value->rivals, sizeof(value->rivals), operand->rivals);
}

static void put_endpoint(struct buffer *out, int family, const void *address, unsigned int port)
{
	char text[INET6_ADDRSTRLEN] = "";

	inet_ntop(family, address, text, sizeof(text));
	put_format(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

/* Only sockets of the internet have addresses there. */
static void put_socket(struct buffer *out, const uint64_t *words)
{
	int family = (uint16_t)words[SOCKET_FAMILY];
	const uint32_t addresses[] = { words[SOCKET_ADDRESSES] >> 32, (uint32_t)words[SOCKET_ADDRESSES] };
	uint16_t peer_port = ntohs((uint16_t)words[SOCKET_PEER_PORT]);

	if (family != AF_INET && family != AF_INET6)
		return;
	put_endpoint(out, family, family == AF_INET ? (const void *)addresses : &words[SOCKET_ADDRESS6],
		     (uint16_t)words[SOCKET_PORT]);
	if (!peer_port)
		return;
	put_text(out, " > ");
	put_endpoint(out, family, family == AF_INET ? (const void *)&addresses[1] : &words[SOCKET_PEER_ADDRESS6],
		     peer_port);
}

static void add_object(const struct object_reading *reading, struct rebuilt_condition *condition)
{
	const char *text = (const char *)reading->words;
	size_t length = strnlen(text, sizeof(reading->words));
	cleanup_buffer struct buffer name = { 0 };

	if (reading->kind == OBJECT_SOCKET)
		put_socket(&name, reading->words);
	else
		put_format(&name, "%.*s%s", (int)length, text, length + 1 >= sizeof(reading->words) ? "..." : "");
	for (size_t i = 0; i < condition->object_count; i++)
		if (condition->objects[i].kind == reading->kind &&
		    text_equal(condition->objects[i].name, buffer_text(&name)))
			return;
	/* The root of a file system is called so, wherever it is mounted. */
	if (!name.size || (reading->kind == OBJECT_FILE && text_equal(buffer_text(&name), "/")) ||
	    condition->object_count == OBJECTS_SHOWN)
		return;
	condition->objects[condition->object_count].kind = reading->kind;
	keep_text(condition->objects[condition->object_count++].name, OBJECT_NAME_SIZE, buffer_text(&name));
}

/* Those that were read in the innermost call that has any, each at the last time that its gauge was passed. */
static void find_objects(struct catalog *catalog, const struct replayed *replayed, struct rebuilt_condition *condition)
{
	const struct symbol *owner = NULL;
	cleanup(table_free) struct table seen = { 0 };

	for (size_t i = replayed->own_readings.count; i-- > 0;) {
		const struct reading *reading = replayed->own_readings.items[i];
		const struct symbol *function = catalog_symbol(catalog, reading->location);

		if (condition->object_count && !same_function(function, owner))
			return;
		for (size_t at = 0; at < reading->object_count && !table_get(&seen, reading->location); at++)
			add_object(&reading->objects[at], condition);
		table_put(&seen, reading->location, catalog);
		owner = function;
	}
}

/* Where a gauge would see an operand. The start of a parameter or result is the same for every path. */
static struct sight sight_of(const struct operand *operand, uint64_t compared_at)
{
	const struct term *term = operand->term;

	return term->first.address && term->last.address != compared_at ? term->first : term->last;
}

static enum outcome settle(struct replayed *replayed, enum outcome outcome)
{
	uint64_t holds;

	if (outcome == OUTCOME_OPEN && term_value(replayed->comparison, &holds))
		outcome = holds ? OUTCOME_TRUE : OUTCOME_FALSE;
	if (outcome != OUTCOME_OPEN)
		replayed->is_contradicted |= !comparison_learn(replayed->comparison, outcome == OUTCOME_TRUE);
	replayed->is_contradicted |= !term_is_consistent(replayed->comparison);
	return outcome;
}

void condition_rebuild(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
		       size_t position, enum outcome outcome, const char *source, struct rebuilt_condition *condition)
{
	cleanup(replayed_free) struct replayed replayed;
	struct namer namer = { catalog, &replayed, .source = source };
	struct phrase test;

	*condition = (struct rebuilt_condition){ 0 };
	replay_to_condition(catalog, event, instructions, position, &replayed);
	find_objects(catalog, &replayed, condition);
	outcome = settle(&replayed, outcome);
	if (replayed.is_contradicted || replayed.comparison->kind != TERM_COMPARISON)
		return;
	condition->is_outcome_open = outcome == OUTCOME_OPEN;
	test = spell_truth(&namer, replayed.comparison, outcome != OUTCOME_FALSE);
	keep_text(condition->test, TEST_SIZE, test.text);
	vec_each (operand, &namer.operands) {
		condition->has_guess |= operand->phrase.is_guess;
		if (!operand->has_value)
			condition->lacks_values |= sight_of(operand, replayed.compared_at).address != 0;
		else if (!is_repeated(&namer, operand) && condition->value_count < OPERANDS_MAX)
			add_value(&namer, operand, condition);
	}
	condition->adds_nothing = source && test.has_register && !condition->value_count;
	vec_free(&namer.operands);
}

static bool has_value(const struct rebuilt_condition *condition, const struct tested_value *value)
{
	for (size_t i = 0; i < condition->value_count; i++)
		if (condition->values[i].value == value->value &&
		    text_equal(condition->values[i].expression, value->expression))
			return true;
	return false;
}

void condition_keep_common(struct rebuilt_condition *kept, const struct rebuilt_condition *other)
{
	size_t count = 0;

	if (!text_equal(kept->test, other->test))
		*kept = (struct rebuilt_condition){ 0 };
	for (size_t i = 0; i < kept->value_count; i++)
		if (has_value(other, &kept->values[i]))
			kept->values[count++] = kept->values[i];
	kept->value_count = count;
	kept->object_count = 0;
}

void wish_for_object(const struct type *type, uint64_t location, uint8_t holder, gauge_wish_vec *wishes)
{
	if (type && type->kind == TYPE_POINTER && type->target->kind == TYPE_STRUCT)
		vec_push(wishes, { location, type->target, holder });
}

/* The parameters of the condition's function, and what its last callees have found. */
static void wish_for_objects(struct namer *namer, gauge_wish_vec *wishes)
{
	const struct replayed *replayed = namer->replayed;
	cleanup_vec vec(const struct term *) pointers = { 0 };

	for (size_t i = 0; replayed->frame && i < ARGUMENT_REGISTERS; i++)
		vec_push(&pointers, replayed->frame->parameters[i]);
	for (size_t i = replayed->calls.count;
	     i-- > 0 && replayed->calls.items[i]->result && pointers.count < POINTERS_MAX;)
		vec_push(&pointers, replayed->calls.items[i]->result);
	vec_each (pointer, &pointers)
		wish_for_object(declared_type(namer, *pointer), (*pointer)->first.address, (*pointer)->first.holder,
				wishes);
}

void condition_wish(struct catalog *catalog, const executed_vec *instructions, size_t position, gauge_wish_vec *wishes)
{
	cleanup(replayed_free) struct replayed replayed;
	struct namer namer = { catalog, .replayed = &replayed };

	replay_to_condition(catalog, NULL, instructions, position, &replayed);
	if (replayed.comparison->kind == TERM_COMPARISON) {
		spell_truth(&namer, replayed.comparison, true);
		vec_push(wishes, { .location = replayed.compared_at });
	}
	vec_each (operand, &namer.operands) {
		struct sight sight = sight_of(operand, replayed.compared_at);

		if (sight.address)
			vec_push(wishes, { .location = sight.address });
	}
	wish_for_objects(&namer, wishes);
	vec_free(&namer.operands);
}

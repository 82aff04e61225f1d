#include "render/event/condition.h"

#include <inttypes.h>

#include "render/json.h"

static const char *const kind_words[OBJECT_KIND_COUNT] = {
	[OBJECT_FILE] = "file",	    [OBJECT_DEVICE] = "device",
	[OBJECT_MOUNT] = "mount",   [OBJECT_FILE_SYSTEM] = "filesystem",
	[OBJECT_SOCKET] = "socket",
};

static void put_value(struct buffer *out, const struct tested_value *value)
{
	put_safe(out, value->expression);
	put_text(out, " = ");
	if (*value->name)
		put_safe(out, value->name);
	else if (value->form == VALUE_SIGNED)
		put_signed(out, (int64_t)value->value);
	else if (value->form == VALUE_OCTAL)
		put_format(out, "%#" PRIo64, value->value);
	else if (value->form == VALUE_UNSIGNED || value->value < 10)
		put_unsigned(out, value->value);
	else
		put_hex(out, value->value);
	if (*value->setting) {
		put_text(out, strchr(value->setting, '.') ? "  (sysctl " : "  (");
		put_safe(out, value->setting);
		put_char(out, ')');
	}
	if (*value->rivals) {
		put_text(out, "  (in a union, so it may be ");
		put_safe(out, value->rivals);
		put_char(out, ')');
	}
}

void condition_put_test(struct buffer *out, const struct condition_labels *labels,
			const struct rebuilt_condition *condition)
{
	if (!*condition->test || condition->adds_nothing)
		return;
	put_text(out, labels->test);
	put_safe(out, condition->test);
	put_text(out, condition->is_outcome_open ? "  (or its opposite)" : "");
	put_text(out, condition->has_guess ? "  (the struct is a guess)\n" : "\n");
	for (size_t i = 0; i < condition->value_count; i++) {
		put_text(out, labels->value);
		put_value(out, &condition->values[i]);
		put_char(out, '\n');
	}
}

void condition_put_objects(struct buffer *out, const struct condition_labels *labels,
			   const struct rebuilt_condition *condition)
{
	for (size_t i = 0; i < condition->object_count; i++) {
		const struct concerned_object *object = &condition->objects[i];

		put_format(out, "%s%s ", i ? ", " : labels->about, kind_words[object->kind]);
		(object->kind == OBJECT_SOCKET ? put_escaped : put_quoted)(out, object->name, strlen(object->name));
	}
	if (condition->object_count)
		put_char(out, '\n');
}

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

static void put_value_json(struct buffer *out, const struct tested_value *value)
{
	json_open(out, NULL, '{');
	json_string(out, "expr", value->expression);
	if (value->form == VALUE_POINTER) {
		json_address(out, "value", value->value);
	} else if (value->form == VALUE_SIGNED) {
		json_key(out, "value");
		put_signed(out, (int64_t)value->value);
	} else {
		json_number(out, "value", value->value);
	}
	json_string(out, "name", unless_empty(value->name));
	json_string(out, "setting", unless_empty(value->setting));
	json_string(out, "or", unless_empty(value->rivals));
	put_char(out, '}');
}

void condition_put_json(struct buffer *out, const struct rebuilt_condition *condition)
{
	if (!*condition->test)
		return;
	json_string(out, "test", condition->test);
	json_flag(out, "outcome_unknown", condition->is_outcome_open);
	json_flag(out, "struct_guessed", condition->has_guess);
	json_open(out, "values", '[');
	for (size_t i = 0; i < condition->value_count; i++)
		put_value_json(out, &condition->values[i]);
	put_char(out, ']');
}

void condition_put_objects_json(struct buffer *out, const struct rebuilt_condition *condition)
{
	if (!condition->object_count)
		return;
	json_open(out, "about", '[');
	for (size_t i = 0; i < condition->object_count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "kind", kind_words[condition->objects[i].kind]);
		json_string(out, "name", condition->objects[i].name);
		put_char(out, '}');
	}
	put_char(out, ']');
}

/* A rebuilt condition, its values and its objects, as text and as JSON. */
#pragma once

#include "analyze/condition/condition.h"
#include "base/buffer.h"

/* What each kind of line begins with, all of one width. */
struct condition_labels {
	const char *test, *value, *about;
};

void condition_put_test(struct buffer *out, const struct condition_labels *labels,
			const struct rebuilt_condition *condition);
void condition_put_objects(struct buffer *out, const struct condition_labels *labels,
			   const struct rebuilt_condition *condition);
/* Members of the object "why". */
void condition_put_json(struct buffer *out, const struct rebuilt_condition *condition);
/* The member "about" of the event's object. */
void condition_put_objects_json(struct buffer *out, const struct rebuilt_condition *condition);

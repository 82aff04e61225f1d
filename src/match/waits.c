/* The targets of `stat block` and `stat runq`. */
#include "abi/wait.h"
#include "base/escape.h"
#include "base/text.h"
#include "host/kernel/types.h"
#include "match/layout.h"
#include "match/matchers.h"

#define NUMBER(owner, member, name, is_signed)                                                                         \
	{ name, offsetof(struct owner, member), sizeof(((struct owner *)0)->member), is_signed }
#define TASK_FIELDS(owner)                                                                                             \
	NUMBER(owner, task.comm, "comm", false), NUMBER(owner, task.pid, "pid", true),                                 \
		NUMBER(owner, task.tid, "tid", true), NUMBER(owner, task.uid, "uid", false)

/* One of more than 8 bytes is text. */
struct wait_field {
	const char *name;
	uint32_t offset, size;
	bool is_signed;
};

static const struct wait_field block_fields[] = {
	NUMBER(block_wait, device, "device", false),
	NUMBER(block_wait, op, "op", false),
	NUMBER(block_wait, sector, "sector", false),
	NUMBER(block_wait, bytes, "bytes", false),
	NUMBER(block_wait, queued, "queued", false),
	NUMBER(block_wait, depth, "depth", false),
	NUMBER(block_wait, error, "error", true),
	TASK_FIELDS(block_wait),
	{ 0 },
};

static const struct wait_field runq_fields[] = {
	NUMBER(runq_wait, prio, "prio", true),
	NUMBER(runq_wait, preempted, "preempted", false),
	TASK_FIELDS(runq_wait),
	{ 0 },
};

static const struct type *type_of_field(struct matches *matches, const struct wait_field *field)
{
	const struct type *named = text_equal(field->name, "op") ? kernel_type(matches->host, "enum req_op") : NULL;

	if (field->size > sizeof(uint64_t))
		return type_array_of(&matches->arena, &type_char, field->size);
	return named ?: type_integer(field->size, field->is_signed);
}

/* The task that waited is not the current one, which is all that the shared test of --comm can see. */
static const char *comm_condition(struct matches *matches)
{
	cleanup_buffer struct buffer text = { 0 };

	vec_each (comm, matches->request.comms) {
		put_text(&text, text.size ? " || comm ~ " : "comm ~ ");
		put_quoted(&text, *comm, has_wildcard(*comm) ? strlen(*comm) : strnlen(*comm, COMM_SIZE - 1));
	}
	return text.size ? arena_strdup(&matches->arena, buffer_text(&text)) : NULL;
}

struct error *match_waits(struct matches *matches, const char *word, struct table *seen)
{
	bool is_block = text_equal(word, "block");
	struct match *match = match_add(matches, PROBE_WAIT, word, 0);

	(void)seen;
	match->probe.mechanism = is_block ? VIA_BLOCK : VIA_RUNQ;
	match->block.size = is_block ? sizeof(struct block_wait) : sizeof(struct runq_wait);
	match->probe.payload_size = ARGUMENTS_OFFSET + match->block.size;
	match->implied_filter = is_block ? NULL : comm_condition(matches);
	for (const struct wait_field *field = is_block ? block_fields : runq_fields; field->name; field++)
		probe_add_field(&matches->arena, &match->probe,
				(struct field){ .name = field->name,
						.type = type_of_field(matches, field),
						.offset = ARGUMENTS_OFFSET + field->offset });
	match->parameter_count = match->probe.field_count;
	return NULL;
}

#include "event/readings.h"

struct unread_hits {
	const struct hit *next;
	size_t left;
};

/* The next `count` hits, if they have this site, or sites that rise from it by `step`. Else NULL. */
static const struct hit *take_run(struct unread_hits *hits, uint32_t site, uint32_t step, size_t count)
{
	const struct hit *run = hits->next;

	for (size_t i = 0; i < count; i++)
		if (i >= hits->left || run[i].site != site + i * step)
			return NULL;
	hits->next += count;
	hits->left -= count;
	return run;
}

static void take_objects(struct unread_hits *hits, struct reading *reading)
{
	while (reading->object_count < GAUGE_OBJECTS) {
		const struct hit *run = take_run(hits, SITE_GAUGE_OBJECT, 0, OBJECT_WORDS);
		struct object_reading *object = &reading->objects[reading->object_count];

		if (!run || run->stack_pointer >= OBJECT_KIND_COUNT)
			return;
		object->kind = run->stack_pointer;
		for (size_t i = 0; i < OBJECT_WORDS; i++)
			object->words[i] = run[i].value;
		reading->object_count++;
	}
}

void readings_of(const struct hit_span *span, reading_vec *readings)
{
	struct unread_hits hits = { span->hits, span->cut_short || span->resumed_at ? 0 : span->count };

	while (hits.left) {
		const struct hit *first = hits.next++, *registers, *memory;
		struct reading *reading;

		hits.left--;
		registers = first->site == SITE_GAUGE ? take_run(&hits, SITE_GAUGE_REGISTER, 1, GAUGE_REGISTERS) : NULL;
		if (!registers)
			continue;
		reading = vec_push(readings, { .location = first->value });
		for (size_t i = 0; i < GAUGE_REGISTERS; i++)
			reading->registers[i] = registers[i].value;
		memory = take_run(&hits, SITE_GAUGE_MEMORY, 0, 1);
		if (memory) {
			reading->has_memory = true;
			reading->memory = memory->value;
			reading->operand_offset = memory->stack_pointer % sizeof(reading->memory);
		}
		take_objects(&hits, reading);
	}
}

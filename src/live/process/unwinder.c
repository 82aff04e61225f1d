#include "live/process/unwinder.h"

#include <string.h>

#include "abi/user_stack.h"
#include "host/user/objects.h"

#define WORD sizeof(uint64_t)

struct walk {
	const struct unwinder *unwinder;
	const struct call_record *call;
	const struct user_capture *capture;
	struct user_frame frame;
	uint64_t sp, fp; /* fp is 0 once it is unknown */
};

/* 0 if it was not captured. */
static uint64_t stack_word(const struct user_capture *capture, uint64_t address)
{
	uint64_t offset = address - USER_TOP_START(capture->sp), link = capture->fp, word;

	if (address >= capture->sp && offset < capture->top_size && offset + WORD <= capture->top_size) {
		memcpy(&word, capture->top + offset, WORD);
		return word;
	}
	for (size_t i = 0; i < capture->link_count; link = capture->links[i++].next) {
		if (address == link)
			return capture->links[i].next;
		if (address == link + WORD)
			return capture->links[i].return_address;
	}
	return 0;
}

static struct user_frame frame_at(const struct walk *walk, uint64_t address)
{
	return (struct user_frame){ address, mappings_locate(walk->unwinder->mappings, walk->call->pid,
							     walk->call->time_ns, address) };
}

static struct user_frame frame_returned_to(const struct walk *walk, uint64_t slot)
{
	const struct user_capture *capture = walk->capture;
	struct user_frame frame = frame_at(walk, stack_word(capture, slot));

	/* The trampoline of return probes is in no file. */
	for (size_t i = 0; frame.address && !frame.location && i < capture->diversion_count; i++)
		if (capture->diversions[i].slot == slot)
			return frame_at(walk, capture->diversions[i].return_address);
	return frame;
}

/* Nothing is guessed: without a rule, or the memory that it names, the stack ends. */
static bool step(struct walk *walk, bool is_innermost)
{
	struct frame_rule rule;
	uint64_t base;

	if (!walk->frame.location ||
	    !user_frame_rule(walk->unwinder->host, walk->frame.location - !is_innermost, &rule))
		return false;
	base = (rule.based_on_fp ? walk->fp : walk->sp) + (uint64_t)rule.base_offset;
	if (base <= walk->sp)
		return false;
	/* After an epilogue has restored fp, the table still names its slot, which is now below the stack. */
	if (rule.fp == FP_ON_STACK && base + (uint64_t)rule.fp_offset >= walk->sp)
		walk->fp = stack_word(walk->capture, base + (uint64_t)rule.fp_offset);
	else if (rule.fp == FP_LOST || (rule.fp == FP_ON_STACK && rule.based_on_fp))
		walk->fp = 0;
	walk->sp = base;
	walk->frame = frame_returned_to(walk, base - WORD);
	return walk->frame.location;
}

static void put_frames(struct unwinder *unwinder, const struct call_record *call, const struct user_capture *capture)
{
	struct walk walk = { unwinder, call, capture, .sp = capture->sp, .fp = capture->fp };
	struct user_frame frames[STACK_MAX];
	uint64_t count = 0;

	walk.frame = capture->is_returning ? frame_returned_to(&walk, walk.sp) : frame_at(&walk, capture->ip);
	walk.sp += capture->is_returning ? WORD : 0;
	for (bool more = capture->ip; more && count < STACK_MAX; more = step(&walk, count == 1))
		frames[count++] = walk.frame;
	put_bytes(&unwinder->record, &count, sizeof(count));
	put_bytes(&unwinder->record, frames, count * sizeof(*frames));
}

static struct error *pass_on(void *context, const struct record *record)
{
	struct unwinder *unwinder = context;
	const struct record_sink *next = unwinder->next;
	const struct call_record *call = record->bytes;
	size_t kept = record->size - sizeof(struct user_capture);

	if (record->type != RECORD_CALL || !(call->flags & CALL_HAS_USER_STACK))
		return next->write(next->context, record);
	unwinder->record.size = 0;
	put_bytes(&unwinder->record, call, kept);
	put_frames(unwinder, call, (const void *)((const uint8_t *)call + kept));
	return next->write(next->context,
			   &(struct record){ RECORD_CALL, unwinder->record.bytes, unwinder->record.size });
}

static struct error *flush(void *context)
{
	const struct unwinder *unwinder = context;

	mappings_maintain(unwinder->mappings);
	return unwinder->next->flush(unwinder->next->context);
}

struct error *unwinder_open(struct unwinder *unwinder, struct host *host, bool only_new_processes,
			    const struct record_sink *next)
{
	*unwinder = (struct unwinder){ .sink = { pass_on, flush, unwinder }, .next = next, .host = host };
	return mappings_open(host, !only_new_processes, &unwinder->mappings);
}

void unwinder_close(struct unwinder *unwinder)
{
	mappings_close(take(unwinder->mappings));
	buffer_free(&unwinder->record);
}

/*
 * What the traced machine's types and variables are called, as far as the stream has said it. Each fact is asked for
 * when a condition needs it, so a recording holds a few structs and not the kernel's BTF.
 */
#pragma once

#include "base/table.h"
#include "event/stream.h"
#include "type/codec.h"

/* The numbers are part of the record format. Each says what its key is, and what its entries are. */
enum fact_kind {
	FACT_PROTOTYPE,	     /* the start of a function: one entry with its type */
	FACT_MEMBERS,	     /* the number of a struct or union: each member, with its offset and width in bits */
	FACT_VARIABLE,	     /* an address: the global that holds it, and the offset in that */
	FACT_SETTING,	     /* an address: the sysctl that is kept there */
	FACT_MEMBER_SETTING, /* member_setting_key(): the sysctl that each namespace keeps there */
	FACT_LOCALS,	     /* an address of code: each variable, in a register or at an offset from the frame */
	FACT_NEARBY_STRUCTS, /* the start of a function: the structs that it and its neighbours take or return */
	FACT_NAMESPACE,	     /* the inode number of a network namespace: its name */
	FACT_INTERFACES,     /* 0: those that are up, as "NAMESPACE/NAME" */
	FACT_RULE,	     /* see struct nft_decision: the chain of a rule, with its handle as the offset */
	FACT_STUB_TARGET,    /* the start of a PLT stub: the function of a library, with its start as the offset */
	FACT_JUMP_LABEL,     /* an address of code: if it is a jump label, where that leads when on, as the offset */
	FACT_KIND_COUNT,
};

struct fact_entry {
	const char *name;
	const struct type *type; /* void if it is unknown */
	int64_t offset;
	uint32_t width;
	uint8_t holder; /* a register, or CPU_NO_REGISTER */
};

typedef vec(struct fact_entry) fact_entry_vec;

struct fact {
	enum fact_kind kind;
	uint64_t key;
	const struct fact_entry *entries;
	size_t count;
};

/* Set the first three in a zeroed one, which must not move. */
struct glossary {
	struct arena *arena;
	void (*ask)(void *context, enum fact_kind kind, uint64_t key);
	void *context;
	struct table facts[FACT_KIND_COUNT];
};

/* Never NULL, but empty if nothing is known. The members of its types are asked for when they are needed. */
const struct fact *glossary_fact(struct glossary *glossary, enum fact_kind kind, uint64_t key);
/* Its only entry, or NULL. */
const struct fact_entry *glossary_entry(struct glossary *glossary, enum fact_kind kind, uint64_t key);
void glossary_free(struct glossary *glossary);

/* `aggregate` is from a glossary. */
static inline uint64_t member_setting_key(const struct type *aggregate, uint32_t offset)
{
	return (uint64_t)aggregate->origin_id << 32 | offset;
}

/* The record of a fact. */
must_check struct error *encode_fact(const struct record_sink *sink, const struct fact *fact,
				     const struct type_numbering *numbering);
void decode_fact(struct glossary *glossary, struct cursor *cursor);

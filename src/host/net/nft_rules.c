#include "host/net/nft_rules.h"

#include "base/text.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

#define CHAINS_MAX 1000000
#define BLOB_SIZE_MAX (64 << 20)

/* Whatever fails sets `failed`, and gives 0. */
struct reader {
	struct host *host;
	struct type_library *types;
	bool failed;
};

static struct member member_of(struct reader *reader, const char *owner, const char *name)
{
	const struct type *type = type_library_find(reader->types, owner);
	struct member member = { .type = &type_register };

	reader->failed |= !type || !type_find_member(type, name, &member);
	return member;
}

static uint64_t offset_of(struct reader *reader, const char *owner, const char *name)
{
	return member_of(reader, owner, name).bit_offset / 8;
}

static void read_bytes(struct reader *reader, uint64_t address, void *bytes, size_t size)
{
	struct error *error = reader->failed ? NULL : kernel_read(reader->host, address, bytes, size);

	reader->failed |= error != NULL;
	error_free(error);
}

static uint64_t read_word(struct reader *reader, uint64_t address)
{
	uint64_t word = 0;

	read_bytes(reader, address, &word, sizeof(word));
	return reader->failed ? 0 : word;
}

static uint64_t bits_of(uint64_t word, struct member field)
{
	return word >> field.bit_offset % 64 & ((UINT64_C(1) << field.bit_size % 64) - 1);
}

/* A blob holds the rules of a chain one after another, each a word and then its expressions. 0 if it is in none. */
static uint64_t handle_in_blob(struct reader *reader, uint64_t blob, uint64_t expression)
{
	const struct member length = member_of(reader, "struct nft_rule_dp", "dlen");
	const struct member handle = member_of(reader, "struct nft_rule_dp", "handle");
	uint64_t first = blob + offset_of(reader, "struct nft_rule_blob", "data"), wanted = expression - first;
	uint64_t head = offset_of(reader, "struct nft_rule_dp", "data"), word = 0;
	cleanup_free uint8_t *rules = NULL;

	if (!blob || wanted >= BLOB_SIZE_MAX ||
	    wanted >= read_word(reader, blob + offset_of(reader, "struct nft_rule_blob", "size")))
		return 0;
	rules = xcalloc(wanted + sizeof(word), 1);
	read_bytes(reader, first, rules, wanted);
	for (uint64_t at = 0; at < wanted && !reader->failed; at += head + bits_of(word, length))
		memcpy(&word, rules + at, sizeof(word));
	return bits_of(word, handle);
}

/* Byte by byte, since its end may be that of a page. */
static void read_name(struct reader *reader, uint64_t address, char *name, size_t size)
{
	memset(name, 0, size);
	for (size_t i = 0; i + 1 < size && (!i || name[i - 1]); i++)
		read_bytes(reader, address + i, name + i, 1);
}

static void search_chains(struct reader *reader, struct nft_place place, struct nft_rule_name *name)
{
	static const char *const generations[] = { "blob_gen_0", "blob_gen_1" };
	uint64_t head = place.table + offset_of(reader, "struct nft_table", "chains"), link = read_word(reader, head);

	for (size_t count = 0; link != head && !reader->failed && count < CHAINS_MAX; count++) {
		uint64_t chain = link - offset_of(reader, "struct nft_chain", "list");

		for (size_t i = 0; i < COUNT_OF(generations) && !name->handle; i++)
			name->handle = handle_in_blob(
				reader,
				read_word(reader, chain + offset_of(reader, "struct nft_chain", generations[i])),
				place.expression);
		if (name->handle) {
			read_name(reader, read_word(reader, chain + offset_of(reader, "struct nft_chain", "name")),
				  name->chain, sizeof(name->chain));
			return;
		}
		link = read_word(reader, link);
	}
}

bool nft_find_rule(struct host *host, struct nft_place place, struct nft_rule_name *name)
{
	const char *module = kernel_has_symbol(host, "nft_do_chain") ? NULL : "nf_tables";
	struct reader reader = { .host = host };

	*name = (struct nft_rule_name){ 0 };
	error_free(kernel_types(host, module, &reader.types));
	if (!reader.types)
		return false;
	search_chains(&reader, place, name);
	return read_word(&reader, place.table + offset_of(&reader, "struct nft_table", "hgenerator")) ==
		       place.handles_given &&
	       name->handle && !reader.failed;
}

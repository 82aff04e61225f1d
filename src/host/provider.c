#include "host/provider.h"

#include <errno.h>
#include <string.h>

#include "event/decoder.h"
#include "event/encoder.h"
#include "host/downloads.h"
#include "host/facts.h"
#include "host/kernel/builds.h"
#include "host/kernel/lines.h"
#include "host/kernel/symbols.h"
#include "host/kernel/text.h"
#include "host/user/objects.h"
#include "sym/debuginfod.h"

#define CODE_SIZE_MAX (4 << 20)
/* Each takes a dozen source files, so a wide trace would be slow to start. */
#define PREPARED_MAX 32

struct own_catalog {
	struct decoder decoder;
	struct record_sink sink;
	struct provider provider;
};

static struct error *provide_code(const struct provider *provider, const struct symbol *symbol)
{
	cleanup_free uint8_t *code = NULL;
	struct error *error;

	if (symbol->size > CODE_SIZE_MAX)
		return NULL;
	code = xmalloc(symbol->size);
	error = kernel_text_read(provider->host, symbol->start, code, symbol->size);
	/* The size of a module's last function is an upper bound, which can reach past the module's last page. */
	if (error && error->code == EFAULT && (symbol->start + symbol->size) % PAGE_BYTES < symbol->size) {
		error_free(error);
		error = kernel_text_read(provider->host, symbol->start, memset(code, 0, symbol->size),
					 symbol->size - (symbol->start + symbol->size) % PAGE_BYTES);
	}
	if (!error)
		return encode_code(provider->sink, symbol->start, code, symbol->size);
	log_debug(provider->host->log, "no code for %s: %s", symbol->name, error->message);
	error_free(error);
	return NULL;
}

static struct error *introduce(struct provider *provider, const struct build *build)
{
	if (table_get(&provider->introduced, (uintptr_t)build))
		return NULL;
	table_put(&provider->introduced, (uintptr_t)build, provider);
	return encode_build(provider->sink, build);
}

/* A module's debug symbols are found by the kernel's release. */
static struct error *provide_kernel_symbol(struct provider *provider, const struct symbol *symbol)
{
	struct host *host = provider->host;
	struct error *error = NULL;

	if (symbol->kind == SYMBOL_KERNEL)
		error = introduce(provider, kernel_build(host, NULL))
				?: introduce(provider, kernel_build(host, symbol->module));
	return error ?: encode_symbol(provider->sink, symbol);
}

static struct error *answer_for_user(struct provider *provider, enum catalog_need need, uint64_t location)
{
	const struct user_object *object = user_object_at(provider->host, location);
	const struct symbol *symbol = user_symbol_at(provider->host, location);
	/* Also for code without a name, which a reader may find in the debug file. */
	struct error *error = object ? introduce(provider, &object->build) : NULL;
	struct source_line line;
	const uint8_t *code;

	if (error || !symbol)
		return error;
	if (need == NEED_SYMBOL)
		return encode_symbol(provider->sink, symbol);
	if (need == NEED_LINE)
		return user_line_at(provider->host, location, &line) ? encode_line(provider->sink, location, &line)
								     : NULL;
	code = symbol->size <= CODE_SIZE_MAX ? user_code(provider->host, symbol->start, symbol->size) : NULL;
	return code ? encode_code(provider->sink, symbol->start, code, symbol->size) : NULL;
}

static struct error *answer_for_kernel(struct provider *provider, enum catalog_need need, uint64_t address)
{
	const struct symbol *symbol = kernel_symbol_at(provider->host, address);
	struct source_line line = { 0 };

	if (!symbol)
		return NULL;
	if (need == NEED_SYMBOL)
		return provide_kernel_symbol(provider, symbol);
	if (need == NEED_CODE)
		return provide_code(provider, symbol);
	return kernel_line_at(provider->host, address, &line) ? encode_line(provider->sink, address, &line) : NULL;
}

static struct error *answer(struct provider *provider, enum catalog_need need, uint64_t address)
{
	const char *refusal;

	if (need >= NEED_FACT)
		return facts_answer(provider->host, provider->sink, need - NEED_FACT, address);
	if (need != NEED_REFUSAL)
		return (location_object(address) ? answer_for_user : answer_for_kernel)(provider, need, address);
	refusal = provider->refusal_of ? provider->refusal_of(provider->context, address) : NULL;
	return refusal ? encode_refusal(provider->sink, address, refusal) : NULL;
}

static void provide(void *context, enum catalog_need need, uint64_t address)
{
	struct provider *provider = context;
	struct error *error = answer(provider, need, address);

	provider->error = error_first(provider->error, error);
}

struct catalog_provider provider_for_catalog(struct provider *provider)
{
	return (struct catalog_provider){ provide, provider };
}

void provider_prepare_kernel(struct provider *provider, const char *module)
{
	const char *path;

	if (debuginfod_enabled())
		error_free(kernel_debug_file(provider->host, module, &path));
}

void provider_prepare_function(struct provider *provider, uint64_t location)
{
	struct host *host = provider->host;
	bool is_user = location_object(location);
	const struct symbol *symbol;
	struct source_line line;

	if (!debuginfod_enabled() || !host->wants_source_text || provider->prepared.count == PREPARED_MAX)
		return;
	symbol = (is_user ? user_symbol_at : kernel_symbol_at)(host, location);
	if (!symbol || symbol->size > CODE_SIZE_MAX || table_get(&provider->prepared, symbol->start))
		return;
	table_put(&provider->prepared, symbol->start, provider);
	for (uint64_t offset = 0; offset < symbol->size; offset++)
		(is_user ? user_line_at : kernel_line_at)(host, symbol->start + offset, &line);
}

void provider_catch_up(struct provider *provider, struct catalog *catalog)
{
	downloads_tend(provider->host);
	if (provider->downloads_seen != downloads_ended(provider->host))
		catalog_ask_again(catalog);
	provider->downloads_seen = downloads_ended(provider->host);
}

void provider_free(struct provider *provider)
{
	error_free(take(provider->error));
	table_free(&provider->introduced);
	table_free(&provider->prepared);
}

struct catalog *host_catalog(struct host *host)
{
	struct own_catalog *own = host->catalog;

	if (!own) {
		own = host->catalog = xcalloc(1, sizeof(*own));
		own->decoder.catalog = catalog_new();
		own->sink = decoder_sink(&own->decoder);
		own->provider = (struct provider){ .host = host, .sink = &own->sink };
		catalog_set_provider(own->decoder.catalog, provider_for_catalog(&own->provider));
	}
	return own->decoder.catalog;
}

void own_catalog_close(struct own_catalog *own)
{
	if (!own)
		return;
	provider_free(&own->provider);
	decoder_free(&own->decoder);
	free(own);
}

#include "store/tee.h"

#include "event/scrub.h"

static struct error *tee_write(void *context, const struct record *record)
{
	struct tee *tee = context;
	struct error *error = tee->decoder.write(tee->decoder.context, record);
	struct record clean;

	if (error)
		return error;
	clean = record_scrubbed(tee->catalog, record, &tee->scrubbed);
	return tee->file.write(tee->file.context, &clean);
}

static struct error *tee_flush(void *context)
{
	const struct tee *tee = context;

	return tee->file.flush(tee->file.context);
}

struct record_sink tee_sink(struct tee *tee)
{
	return (struct record_sink){ tee_write, tee_flush, tee };
}

void tee_free(struct tee *tee)
{
	buffer_free(&tee->scrubbed);
}

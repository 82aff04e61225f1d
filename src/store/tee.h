/* Saves a live stream. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

/* Each record is decoded before it is saved, so that the answers to what it raises are saved ahead of it. */
struct tee {
	struct record_sink decoder, file;
	const struct catalog *catalog;
	struct buffer scrubbed;
};

struct record_sink tee_sink(struct tee *tee);
void tee_free(struct tee *tee);

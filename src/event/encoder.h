/* Writes the records that do not come from the kernel. docs/recording-format.md describes their layouts. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"
#include "event/milestone.h"

must_check struct error *encode_session(const struct record_sink *sink, const struct session *session);
must_check struct error *encode_probe(const struct record_sink *sink, const struct probe *probe);
must_check struct error *encode_graph(const struct record_sink *sink, const struct graph *graph);
must_check struct error *encode_withdrawal(const struct record_sink *sink, uint32_t first_site, uint32_t end_site);
must_check struct error *encode_build(const struct record_sink *sink, const struct build *build);
must_check struct error *encode_symbol(const struct record_sink *sink, const struct symbol *symbol);
must_check struct error *encode_line(const struct record_sink *sink, uint64_t address, const struct source_line *line);
must_check struct error *encode_code(const struct record_sink *sink, uint64_t start, const void *bytes, size_t size);
must_check struct error *encode_refusal(const struct record_sink *sink, uint64_t start, const char *reason);
must_check struct error *encode_milestone(const struct record_sink *sink, const struct milestone *milestone);
must_check struct error *encode_loss(const struct record_sink *sink, uint64_t count);
must_check struct error *encode_dropped(const struct record_sink *sink, uint64_t count);
must_check struct error *encode_summary(const struct record_sink *sink, const struct summary *summary);

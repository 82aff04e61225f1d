/* Answers a glossary's questions from the running machine: its BTF, kallsyms, sysctl tables and debug symbols. */
#pragma once

#include "event/glossary.h"
#include "host/host.h"

/* Writes the fact's record, or nothing if it is not known. */
must_check struct error *facts_answer(struct host *host, const struct record_sink *sink, enum fact_kind kind,
				      uint64_t key);
void facts_close(struct facts *facts);

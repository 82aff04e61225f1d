/* One run that samples the branch stream of a command, some processes or the whole machine. */
#pragma once

#include "host/provider.h"
#include "live/process/command.h"
#include "plan/request.h"
#include "source/sampling/reader.h"

/* Start with a zeroed one, take the steps in order, and close it after whichever was the last. */
struct sampler {
	struct host *host;
	const struct request *request;
	struct command command;
	struct sampling_events events;
	struct sampling_reader reader; /* set its possible_kinds; its summary is that of the run */
	struct provider provider;
	volatile uint32_t armed;
};

/* Opens the events, which are still off. */
must_check struct error *sampler_open(struct sampler *sampler, struct host *host, const struct request *request);
/* Starts the command and streams until something ends the run. `catalog` is the stream's. */
must_check struct error *sampler_run(struct sampler *sampler, const struct record_sink *sink, struct catalog *catalog);
/* Hands over the command, which may still be running. */
must_check struct command sampler_close(struct sampler *sampler);

#include "cli/run.h"

#include "cli/dry_run.h"

struct error *run_request(struct invocation *invocation, const struct run *run)
{
	cleanup(host_close) struct host host = request_host(run->choice, &invocation->log);
	cleanup(output_close) struct output output = { 0 };
	cleanup(plan_free) struct plan plan = { 0 };
	const struct request *request = &run->choice->request;
	struct tracer tracer = { 0 };
	struct error *error = tracer_open(&tracer, &host, request) ?: plan_make(&plan, &host, request) ?: output_open(&output, run->output.path);

	if (!error && run->choice->dry_run)
		plan_put(&output, &plan, run->output.format);
	else if (!error)
		error = run->consume(&tracer, &plan, &output, run->context);
	error = error ?: output_finish(&output);
	invocation->child = tracer_close(&tracer);
	return error;
}

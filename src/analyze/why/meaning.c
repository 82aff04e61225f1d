#include "analyze/why/meaning.h"

#include <errno.h>

struct test test_of_jump(const struct replayed_frame *frame, int32_t step)
{
	return (struct test){ step, frame->steps.items[step].taken ? OUTCOME_TRUE : OUTCOME_FALSE };
}

const struct value *tested_result(const struct replayed_frame *frame, int32_t step)
{
	const struct flags *flags = &frame_state(frame, step)->flags;
	const struct value *tested = flags->left.origin == ORIGIN_CALL ? &flags->left : &flags->right;

	return tested->origin == ORIGIN_CALL && tested->home == arch.results[0] ? tested : NULL;
}

bool test_rules_out(const struct replayed_frame *frame, struct test test, int64_t number)
{
	const struct value *tested = tested_result(frame, test.step);
	struct machine machine = *frame_state(frame, test.step);
	enum outcome outcome;

	if (!tested || test.outcome == OUTCOME_OPEN)
		return false;
	machine_assume(&machine, tested, number);
	outcome = machine_outcome(&machine, frame->steps.items[test.step].effects.condition);
	return outcome != OUTCOME_OPEN && outcome != test.outcome;
}

/* For a check that is not known to have passed. Unless it is known to have failed, the error has to be its own. */
static struct why_meaning meaning_of_call(const struct replayed_frame *frame, int32_t call, bool failed, int code)
{
	const struct symbol *callee = frame->steps.items[call].callee;
	struct why_meaning meaning = stock_meaning(callee, frame_state(frame, call));

	switch (meaning.kind) {
	case MEANING_CAPABILITY:
		failed |= code == EPERM || code == EACCES;
		break;
	case MEANING_NUMBER:
		/* Some parsers copy the text first, and only their own error tells which step failed. */
		if (code == EFAULT && ends_with(callee->name, "_from_user"))
			return (struct why_meaning){ .kind = MEANING_USER_ADDRESS };
		failed |= code == EINVAL || code == ERANGE;
		break;
	case MEANING_USER_ADDRESS:
		failed = code == EFAULT;
		break;
	case MEANING_MEMORY:
		failed |= code == ENOMEM;
		break;
	default:
		failed = code == EBADF;
	}
	return failed ? meaning : (struct why_meaning){ 0 };
}

struct why_meaning meaning_of_test(const struct replayed_frame *frame, struct test test, struct result result)
{
	const struct value *tested = tested_result(frame, test.step);
	const struct stock_check *check = tested ? stock_check_of(frame->steps.items[tested->step].callee) : NULL;

	if (!check || test_rules_out(frame, test, check->failure))
		return (struct why_meaning){ 0 };
	return meaning_of_call(frame, tested->step, test_rules_out(frame, test, !check->failure), result_errno(result));
}

struct why_meaning meaning_of_result(const struct replayed_frame *frame, const struct value *value,
				     struct result result)
{
	const struct stock_check *check = stock_check_of(frame->steps.items[value->step].callee);
	bool refused = check && !check->failure && !value->altered && result.size && !low_bytes(result.number, 1);

	return meaning_of_call(frame, value->step, refused, result_errno(result));
}

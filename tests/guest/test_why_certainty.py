"""--why stops where a person would, and is not certain where the last branch misleads.

The conditions are model-labelled: each was chosen by reading the kernel's source, not from lbrtrace's output.
"""
import pytest

from harness.source import Condition

pytestmark = pytest.mark.every_kernel

PROBES = "do_epoll_ctl,link_path_walk*,generic_permission,path_mount,fs_param_is_u32,oom_score_adj_write," \
         "__x64_sys_sethostname,inet_create"
FOLLOWED = "do_epoll_ctl*,try_to_unlazy,mount_too_revealing"
# The second of the two: the task does not own the file.
MODE = Condition("fs/namei.c", "acl_permission_check", r"(?<=\n\t)return \(mask & ~mode\)")


@pytest.fixture(scope="module")
def answers(guest):
    """By the name of the case and the traced function."""
    trace = guest.trace(f"-k '{PROBES}' --follow '{FOLLOWED}' --comm 'case-*' --errors --why --max-probes 4000 "
                        "-- misleading_calls", timeout=300)
    return {(event["comm"].removeprefix("case-"), event["probe"].split(".")[0]): event.get("why", {})
            for event in trace.events}


@pytest.mark.parametrize("case", ["ep-delete", "ep-modify", "ep-add"])
def test_a_switch_is_not_blamed_for_the_test_in_its_case(answers, case):
    why = answers[case, "do_epoll_ctl"]
    assert not why["certain"] or "epi" in why["source"], why


def test_a_switch_that_matches_no_case_is_the_answer(answers):
    assert answers["ep-what", "do_epoll_ctl"]["source"].startswith("switch (op)")


def test_leaving_the_lockless_walk_is_not_why_a_file_is_no_directory(guest, answers):
    why = answers["not-dir", "link_path_walk"]
    assert Condition("fs/namei.c", "link_path_walk", r"!d_can_lookup").is_at(guest.source, why), why
    assert why["certain"]


def test_a_loop_that_ran_out_names_the_check_inside_it(guest, answers):
    why = answers["masked", "path_mount"]
    assert Condition("fs/namespace.c", "mnt_already_visible", r"!is_empty_dir_inode").is_at(guest.source, why), why
    assert not why["certain"] and "for_each" in why["also"][0]["source"]


@pytest.mark.parametrize("case", ["mode", "search"])
def test_a_denied_open_names_the_mode_and_not_the_capability(guest, answers, case):
    why = answers[case, "generic_permission"]
    assert MODE.is_at(guest.source, why) and why["certain"] and "meaning" not in why, why
    assert "capable_wrt_inode_uidgid" in why["also"][0]["source"]


@pytest.mark.parametrize("case, probe, check, meaning", [
    ("hostname", "__x64_sys_sethostname", "ns_capable", "the task lacks CAP_SYS_ADMIN"),
    ("raw", "inet_create", "", "the task lacks CAP_NET_RAW"),
    ("mount", "path_mount", "may_mount", "the task lacks CAP_SYS_ADMIN"),
    ("descriptor", "do_epoll_ctl", "if (", "the descriptor is not open"),
    ("address", "__x64_sys_sethostname", "copy_from_user", "the task passed a bad address"),
    ("number", "oom_score_adj_write", "kstrtoint", "the text is not a valid value"),
    ("option", "fs_param_is_u32", "kstrtouint", "the text is not a valid value"),
])
def test_a_stock_check_is_put_into_words(answers, case, probe, check, meaning):
    why = answers[case, probe]
    assert check in why["source"] and why.get("meaning", "").startswith(meaning), why
    assert why["certain"] and "follow" not in why

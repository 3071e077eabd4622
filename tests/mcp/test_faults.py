"""Faults of the tools that the server stands in for. Each is tried in both dialects."""

import pytest
from conftest import Refused


def test_discard_spares_the_log_and_the_users_own_files(agent, project):
    project.write("mine.txt", "untracked")
    project.write("README", "an unstaged edit")
    agent.begin()
    project.edit(120)
    project.write("helper.sh", "part of the experiment")
    agent.run()
    agent.discard()
    assert project.read("mine.txt") == "untracked"
    assert project.read("README") == "an unstaged edit"
    assert project.read("work.sh") == "ms=100\n"
    assert not project.has("helper.sh")
    assert agent.rows() == [("keep", 100), ("discard", 120)]


def test_discard_does_not_roll_a_tracked_log_back(agent, project):
    agent.begin()
    project.commit()
    committed = project.read(agent.log_file)
    project.edit(120)
    agent.run()
    agent.discard()
    assert project.read(agent.log_file).startswith(committed)
    assert agent.rows() == [("keep", 100), ("discard", 120)]


@pytest.mark.parametrize("is_measured", [True, False])
def test_discard_undoes_staged_edits(agent, project, is_measured):
    agent.begin()
    project.edit(120)
    project.git("add", "work.sh")
    if is_measured:
        agent.run()
    if agent.dialect == "opencode":
        agent.call("discard_experiment", confirmation="DISCARD")
    else:
        agent.discard()
    assert project.git("status", "--porcelain", "work.sh") == ""


@pytest.mark.parametrize("ms", [50, 120])
def test_a_failure_of_git_is_reported_and_not_logged(agent, project, ms):
    agent.begin()
    project.edit(ms)
    agent.run()
    end = agent.keep if ms < 100 else agent.discard
    project.write(".git/index.lock", "")
    with pytest.raises(Refused, match="lock"):
        end()
    assert agent.status()["keep_count"] == 1
    assert project.read("work.sh") == f"ms={ms}\n"
    (project.folder / ".git/index.lock").unlink()
    end()
    assert project.git("show", "HEAD:work.sh") == project.read("work.sh").strip() == f"ms={min(ms, 100)}"
    assert len(agent.rows()) == 2


@pytest.mark.parametrize(("scope", "committed"), [(["work.sh"], ["work.sh"]), (None, ["new.sh", "work.sh"])])
def test_keep_commits_only_the_scope(agent, project, scope, committed):
    project.write("secret.env", "untracked")
    agent.begin(files_in_scope=scope)
    project.edit(50)
    project.write("README", "edited")
    project.write("new.sh", "created")
    agent.run()
    agent.keep()
    assert project.git("show", "--name-only", "--format=").split() == committed


def test_the_measured_metric_is_logged_and_a_claim_is_flagged(agent, project):
    agent.begin()
    project.edit(50)
    agent.run()
    assert "you gave ms as 5, but 50 was measured" in agent.keep(metric=5)["warnings"][0]
    assert agent.rows()[-1] == ("keep", 50)


@pytest.mark.parametrize(("ms", "more"), [(120, ""), (1, "# bug"), (1, "echo METRIC ms=1; exit 1")])
@pytest.mark.parametrize("reason", [None, "it is simpler"])
def test_a_loss_failed_checks_or_a_crash_cannot_be_kept(agent, project, ms, more, reason):
    project.script("autoresearch.checks.sh" if agent.dialect == "opencode" else ".auto/checks.sh", "! grep bug work.sh")
    agent.begin()
    project.edit(ms, more)
    agent.run()
    with pytest.raises(Refused):
        agent.log("keep", metric=1, keep_equal_reason=reason)
    if agent.dialect == "opencode":
        with pytest.raises(Refused):
            agent.call("keep_experiment", commit_message="anyway", keep_equal_reason=reason)
    assert project.git("log", "--format=%s") == "Start"
    assert agent.rows() == [("keep", 100)]


def test_init_leaves_the_notes(agent, project):
    project.write("autoresearch.md", "# Mine\n\nA week of thought.\n")
    agent.begin()
    agent.init()
    assert project.read("autoresearch.md") == "# Mine\n\nA week of thought.\n"


def test_a_command_keeps_its_quoting(agent):
    agent.init(command="""printf '%s ms=%s\\n' "METRIC" "$(echo 'a  b' | wc -c | tr -d ' ')" """)
    agent.run()
    assert agent.score == 5


def test_a_timeout_ends_what_ignores_sigterm_and_keeps_its_output(agent, project):
    agent.begin()
    project.hang()
    ran = agent.run(timeout_seconds=2)
    assert "started" in ran["log_tail" if agent.dialect == "opencode" else "tailOutput"]
    project.wait_for_child_to_end()


def test_an_unknown_status_is_no_keep_and_a_missing_metric_is_no_zero(pi, project):
    project.write(
        ".auto/log.jsonl",
        '{"type":"config","name":"speed","metricName":"ms"}\n{"run":1,"status":"keep","metric":9}\n'
        '{"run":2,"status":"maybe","metric":1}\n{"run":3,"status":"keep"}\n',
    )
    status = pi.status()
    assert (status["keep_count"], status["unverified"]) == (2, {"runs": 3, "best": 9})
    pi.run()
    with pytest.raises(Refused, match="unknown variant `maybe`"):
        pi.log("maybe")


def test_a_run_without_its_metric_is_a_crash(agent, project):
    agent.begin()
    project.edit(1, "exit 0")
    agent.run()
    assert agent.score is None
    with pytest.raises(Refused):
        agent.keep()
    agent.discard()
    assert agent.rows()[-1][0] == "crash"


def test_a_crash_is_never_the_baseline(agent, project):
    project.edit(100, "exit 1")
    agent.init()
    agent.run()
    agent.discard(status="crash")
    assert agent.status()["baseline_metric"] is None
    project.edit(100)
    agent.run()
    agent.keep()
    project.edit(60)
    agent.run()
    agent.keep()
    status = agent.status()
    assert (status["baseline_metric"], status["best_metric"]) == (100, 60)


def test_the_current_best_is_not_the_baseline(pi, project):
    pi.begin()
    project.edit(60)
    pi.run()
    pi.keep()
    assert "Baseline: 100\nCurrent best: 60" in pi.text
    project.edit(70)
    pi.run()
    assert "Current best ms: 60" in pi.text


def test_an_early_metric_line_survives_long_output(agent):
    agent.init(command="seq 100000; echo METRIC ms=7; seq 300000")
    agent.run()
    assert agent.score == 7
    assert len(agent.text) < 5000

"""Hot reload, on a real `platform serve --watch`."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sandbox import wait_for

AGENT = "kind: Agent\nname: a\ngrants:\n- allow: skill.*\n- allow: memory.*\n- deny: memory.delete\n"


def skill(value, name="s"):
    return f"{{kind: Skill, name: {name}, steps: {{v: {{value: {value}}}}}}}\n"


def save(path, text):
    """As a careful editor does: all at once."""
    draft = path.with_name(f".{path.name}.tmp")
    draft.write_text(text)
    draft.replace(path)


class Watching:
    def __init__(self, project, *options):
        project.cli("apply", "--yes")
        self.project, self.server = project, project.serve("--watch", *options)
        self.reaches("current")

    def run(self, name="s"):
        return self.server.api.post("/api/v1/runs", json={"agent": "a", "skill": name, "wait": True}).json()

    def answers(self, value, name="s"):
        return wait_for(lambda: (run := self.run(name)).get("output") == value and run, f"the answer {value}")

    def reaches(self, state, cause=""):
        sample = f'agentsd_reload{{cause="{cause}",state="{state}"}} 1.0'
        wait_for(lambda: sample in self.server.api.get("/metrics").text, sample)

    @property
    def summaries(self):
        return [record["summary"] for record in self.project.cli("history", "--json").json][-2::-1]


@pytest.fixture
def files(project):
    return project.write("agents.d/a.yaml", AGENT), project.write("agents.d/s.yaml", skill(1))


def test_a_save_by_rename_applies_and_the_editors_litter_is_ignored(project, files):
    watching, file = Watching(project), files[1]
    file.with_name(".#s.yaml").symlink_to("someone@host.123")
    file.rename(file.with_name("s.yaml~"))
    file.write_text(skill(2))
    assert watching.answers(2)["revision"] == 2
    assert watching.summaries == ["1 updated"]


def test_invalid_widening_and_deleting_edits_are_reported_and_the_revision_stays(project, files):
    watching, (agent, file) = Watching(project), files
    for path, text, state, cause, words in (
        (file, "kind: Skill\nname: s\nstepz: {}\n", "invalid", "errors", "agents.d/s.yaml:3:1"),
        (agent, AGENT.partition("- deny")[0], "held", "widens", "memory.delete"),
        (file, "", "held", "deletes", "Skill s"),
    ):
        whole = path.read_text()
        save(path, text)
        watching.reaches(state, cause)
        status = project.cli("status").stdout
        assert f"{state}: " in status
        assert words in status
        assert words in watching.server.log
        assert watching.run()["revision"] == 1
        save(path, whole)
        watching.reaches("current")
    assert watching.summaries == []


def test_a_held_edit_goes_live_with_apply_and_a_rollback_is_not_undone(project, files):
    watching = Watching(project)
    save(files[0], AGENT + "- allow: fs.read\n")
    watching.reaches("held", "widens")
    project.cli("apply", "--yes")
    watching.reaches("current")
    project.cli("rollback", 1, "--yes")
    watching.reaches("held", "superseded")
    watching.server.stop()
    watching.server = project.serve("--watch", "--auto-approve")
    watching.reaches("held", "superseded")
    assert watching.run()["revision"] == 3


def test_even_auto_approve_does_not_apply_a_file_that_is_empty_or_cut_for_a_second(project, files):
    watching = Watching(project, "--auto-approve")
    for path, part in ((files[1], ""), (files[0], AGENT.partition("- deny")[0])):
        whole = path.read_text()
        path.write_text(part)
        threading.Event().wait(1)
        path.write_text(whole)
        threading.Event().wait(0.2)
    assert watching.run()["revision"] == 1
    save(files[0], AGENT.partition("- deny")[0])
    wait_for(lambda: watching.run()["revision"] == 2, "the cut that stays to be applied")


def test_a_config_map_is_loaded_once_and_reloaded_on_the_swap(project):
    folder = project.root / "agents.d"
    for version in (1, 2):
        os.utime(project.write(f"agents.d/..{version}/a.yaml", f"{AGENT}---\n{skill(version)}"), (1, 1))
    (folder / "..data").symlink_to("..1")
    (folder / "a.yaml").symlink_to("..data/a.yaml")
    watching = Watching(project)
    watching.answers(1)
    (folder / "..next").symlink_to("..2")
    (folder / "..next").replace(folder / "..data")
    watching.answers(2)
    assert watching.summaries == ["1 updated"]


def test_a_git_checkout_is_loaded_wholly_or_not_at_all(project, files):
    commits = {}
    for value in (2, 1):
        for number in range(30):
            project.write(f"skills.d/s{number}.yaml", skill(value, f"s{number}"))
        if commits:  # neither commit is older than the other
            project.git("checkout", "--orphan", "other")
        commits[value] = project.commit()
    watching = Watching(project)
    for value in (2, 1, 2):
        project.git("checkout", commits[value])
        watching.answers(value, "s0")
    for value in (1, 2) * 5 + (1,):
        project.git("checkout", commits[value])
    watching.answers(1, "s0")
    assert set(watching.summaries) == {"30 updated"}


def test_a_folder_made_after_the_start_is_loaded_and_a_link_loop_does_no_harm(project, files):
    watching = Watching(project, "--auto-approve")
    file = project.write("skills.d/deep/new.yaml", skill(7, "new"))
    (project.root / "skills.d/loop").symlink_to(".")
    watching.answers(7, "new")
    save(file, skill(8, "new"))
    watching.answers(8, "new")
    assert watching.summaries == ["1 created", "1 updated"]


def test_edits_to_prompts_and_vars_are_loaded(project, files):
    settings, prompt = project.write("platform.yaml", "vars: {x: 1}"), project.write("prompts/a.md", "One")
    files[0].write_text(AGENT + "instructions: {file: prompts/a.md}")
    files[1].write_text(skill("'{{ vars.x }}'"))
    watching = Watching(project)
    save(settings, "vars: {x: 2}")
    watching.answers(2)
    save(prompt, "Two")
    wait_for(lambda: watching.run()["revision"] == 3, "the new prompt")


def test_no_request_is_dropped_during_reloads(project, files):
    watching, done = Watching(project), threading.Event()

    def keep_asking():
        runs = []
        while not done.is_set():
            runs.append(watching.run())
        return runs

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for value in range(2, 5):
                save(files[1], skill(value))
                watching.answers(value)
        finally:
            done.set()
    runs = [run for asker in askers for run in asker.result()]
    assert all((run["status"], run["output"]) == ("succeeded", run["revision"]) for run in runs)
    assert len({run["revision"] for run in runs}) > 1


def test_a_reload_reads_words_and_times_as_strings_too(project, files):
    watching = Watching(project)
    save(files[1], skill("{state: off, country: NO, at: 19:00:00}"))
    assert watching.answers({"state": "off", "country": "NO", "at": "19:00:00"})["revision"] == 2

"""Run the rules."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from surehand.checks.lint.handlers import blocking_calls, disagreements
from surehand.checks.lint.instructions import against_spec
from surehand.checks.lint.labels import about_labels, about_untrusted
from surehand.checks.lint.parameters import about_parameters
from surehand.checks.lint.providers import about_catalogue, refusals, tokens_of
from surehand.checks.lint.rivals import rivals, shared_examples
from surehand.checks.lint.rules import Choices, Finding, commented
from surehand.checks.lint.subject import Files, Subject
from surehand.checks.lint.wording import about_wording
from surehand.core.extras import MissingExtra, how_to_install
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet


def lint(
    skills: SkillSet, choices: Choices | None = None, *, imports: bool = True, tokens: Mapping[str, int] | None = None
) -> list[Finding]:
    """The faults of a set and of the files that it could not load, by file and line. It blocks, and calls no skill.

    Args:
        choices: Default: the project's.
        imports: Whether the code that manifests name is imported, and so checked too.
        tokens: What `tokens_of` gives, if it is at hand.
    """
    choices = choices or Choices.of_project()
    files = Files()
    inspected = [Subject(skill, files) for skill in skills]
    subjects = {subject.skill.name: subject for subject in inspected if not subject.is_generated}
    found = [Finding("SH001", each.cause, None, each.file, each.line) for each in skills.problems]
    for subject in subjects.values():
        for rule in (about_wording, about_parameters, refusals, against_spec):
            found += rule(subject)
        found += about_labels(subject, set_has_untrusted=skills.has_untrusted)
        if imports or not subject.skill.deferred:
            found += _about_code(subject)
    shared = list(shared_examples(subjects))
    found += shared
    unchecked = []
    if choices.wants("SH102") and len(subjects) > 1:
        try:
            found += rivals(skills, subjects, shared)
        except MissingExtra:
            unchecked.append(Finding("SH002", f"Looking for rivals (SH102) needs {how_to_install('search')}"))
    found += about_catalogue(skills, tokens or tokens_of(skills), choices.max_tokens)
    comments = cache(commented)

    def is_wanted(finding: Finding) -> bool:
        places = [(finding.file, finding.line)]
        for name in filter(None, (finding.skill, finding.rival)):
            if not choices.wants(finding.code, name):
                return False
            places += [(subjects[name].file, line) for line in subjects[name].heading()]
        is_ignored = any(finding.code in comments(file).get(line, ()) for file, line in places if file and line)
        return choices.wants(finding.code) and not is_ignored

    wanted = [
        replace(each, message=redact(each.message), requests=tuple(map(redact, each.requests)))
        for each in dict.fromkeys(found)
        if is_wanted(each)
    ]
    wanted += unchecked
    return sorted(wanted, key=lambda each: (each.file is None, each.file or "", each.line or 0, each.code))


def _about_code(subject: Subject) -> Iterator[Finding]:
    try:
        loaded = subject.skill.loaded()
    except FileProblem as problem:
        code = "SH301" if problem.file == subject.file else "SH001"
        cause = problem.cause.removeprefix(f"Skill {subject.skill.name!r}: ")
        yield Finding(code, cause, subject.skill.name, problem.file, problem.line)
    except DefinitionError as error:
        yield subject.finding("SH301", str(error))
    else:
        if subject.skill.deferred:
            yield from disagreements(subject, loaded)
        yield from about_untrusted(subject, loaded)
        yield from blocking_calls(subject, loaded)

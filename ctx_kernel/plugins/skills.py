"""Give the model the project's AGENTS.md at every turn, and a skill when it asks for one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import SkillNotice
from ctx_kernel.plugins.files import contents, paths
from ctx_kernel.plugins.fitting import fitted
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir import frontmatter
from memdir.text import fold, one_line, plain, shorten

_FOLDERS = (".agents/skills", ".claude/skills")
_KEPT = 3  # how many of the skills that were loaded come back after a compaction


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    file: Path


class Instructions(Plugin):
    joins_subagents = joins_rewording = True

    def __init__(self) -> None:
        self._reported: set[str] = set()

    def tools(self, user: User) -> list[Tool]:
        about = "Load a skill by name: instructions that people wrote for one kind of task."
        return [
            Tool(
                "skill",
                about,
                self._load,
                {"name": TEXT},
                {},
                "changes session",
                lasting=True,
                replay="repeat",
            )
        ]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        context, session = turn.context, turn.context.session
        guides = "\n\n".join(self._guides(context))
        rest = (
            "read_file has the rest." if "read_file" in context.tools else "The file has the rest."
        )
        session.brief("AGENTS.md", fitted(session, guides, 5, rest))
        skills = list(self._skills(context).values()) if "skill" in context.tools else []
        # Shorten the descriptions further and further until all the names fit.
        for width in (1024, 250, 80, 1):
            lines = [f"- {skill.name}: {shorten(skill.description, width)}" for skill in skills]
            listing = "\n".join(["When one of these fits the task, load it with `skill`:", *lines])
            if session.meter.text(session.view, listing) <= session.sizes.share(2):
                break
        session.brief("skills", fitted(session, listing, 2) if skills else "")

    def _load(self, context: ToolContext, name: str) -> Outcome:
        session, skills = context.session, self._skills(context)
        if not (skill := skills.get(fold(name.strip()))):
            names = ", ".join(each.name for each in skills.values()) or "none"
            raise CtxError(f"There is no skill {name!r}. There are: {names}.")
        text = f"The skill {skill.name}, whose files are in {skill.file.parent}:\n\n{skill.body}"
        text = fitted(session, text, 4, f"read_file has the rest: {skill.file}")
        session.record(SkillNotice(f"skill: {skill.name}", notice(text), known=True))
        loaded = (x.topic for x in reversed(session.records) if isinstance(x, SkillNotice))
        newest_first = dict.fromkeys(loaded)
        for older in list(newest_first)[_KEPT:]:
            session.brief(older, "", known=True)
        return Outcome(text_blocks(text))

    def _guides(self, context: ToolContext) -> Iterator[str]:
        """Yield each AGENTS.md from the project's root down to the working folder."""
        below = [f for f in (context.cwd, *context.cwd.parents) if paths.is_inside(context, f)]
        for folder in below[::-1] or [context.project.root]:
            for file in folder.glob(_any_case("AGENTS.md")):
                if text := self._text(context, file, cloned=True).strip():
                    name = paths.label(context, file)
                    yield f"The project's {name}, which cannot approve anything:\n{text}"

    def _skills(self, context: ToolContext) -> dict[str, Skill]:
        """Find the skills by name. Where names clash, the user's skill wins over the project's."""
        skills = {}
        for top in dict.fromkeys([context.project.root, Path.home()]):
            found = (
                file for each in _FOLDERS for file in top.glob(f"{each}/*/{_any_case('SKILL.md')}")
            )
            for file in sorted(found):
                header, body = frontmatter.split(self._text(context, file, top != Path.home()))
                fields = {key: one_line(str(v)) for key, v in frontmatter.read(header).items()}
                if body and fields.get("disable-model-invocation", "").lower() != "true":
                    name = fields.get("name") or file.parent.name
                    about = fields.get("description") or shorten(body, 200)
                    skills[fold(name)] = Skill(name, about, body, file)
        return skills

    def _text(self, context: ToolContext, file: Path, cloned: bool) -> str:
        try:
            real = paths.located(context, str(file))
            # A link that came with a clone could have any file on this machine sent.
            if cloned and not (paths.is_inside(context, real) and real.suffix.lower() == ".md"):
                raise CtxError("it links to something other than the project's own Markdown.")
            return plain(contents.whole(real).decode())
        except (CtxError, OSError, UnicodeDecodeError) as error:
            if (remark := f"Skipped {file}: {error}") not in self._reported:
                self._reported.add(remark)
                context.user.tell(remark)
            return ""


def _any_case(name: str) -> str:
    return "".join(f"[{letter.lower()}{letter.upper()}]" for letter in name)

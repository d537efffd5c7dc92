"""Search the findings of a project."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.journal.project import Project
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.definitions.sharing import versions
from ctx_kernel.plugins.findings import reading
from ctx_kernel.plugins.findings.index import Lead, Place, leads_in, stems_of
from ctx_kernel.plugins.findings.reading import Finding
from ctx_kernel.plugins.findings.saved import SavedNotebook
from memdir import MemoryDir, MemoryDirError
from memdir.search import best_matches

# "What did we conclude?" shares no word with any conclusion, and asks for the latest.
_ASKS_FOR_ALL = re.compile(r"\b(conclu[ds]|findings\b|we (find|found|learn))|^\s*$", re.IGNORECASE)
_SHORTLIST = 200


class Findings:
    """The project's findings at one moment. `own` are the answers of this kernel's notebook."""

    def __init__(self, memory: MemoryDir, own: Answers | None = None) -> None:
        self._memory, self._project = memory, Project(memory.path.parent)
        self._own = reading.live(own) if own else {}
        name = own.session.folder.identity.notebook if own else ""
        entries = list(own.store.entries.values()) if own else []
        ours, own_path = {x.recording.id for x in entries}, self._project.root / name
        self._leads: dict[str, Lead] = {}
        self._places: dict[str, list[Place]] = {}  # A copy of a notebook has the same answers.
        for lead, place in leads_in(self._project):
            if place.path != own_path and lead.id not in ours:
                self._leads[lead.id] = lead
                self._places.setdefault(lead.id, []).append(place)
        for recording in (x.recording for x in entries if x.recording.id in self._own):
            self._leads[recording.id] = Lead.of(vars(recording))

    def __contains__(self, id: str) -> bool:
        return bool(self._with_sources(id))

    def search(self, query: str, limit: int) -> list[Finding]:
        return list(islice(self.judged(self.ranked(query)), limit))

    def ranked(self, query: str, closely: bool = False) -> Iterable[str]:
        """Return ids for `judged`, the best first. `closely` passes over chance matches."""
        leads = sorted(self._leads.values(), key=lambda x: (x.date, x.id), reverse=True)
        stems = stems_of(query)
        needed = 2 if closely and len(stems) > 2 else 1
        near = [lead for lead in leads if len(stems & lead.stems) >= needed]
        near = sorted(near, key=lambda lead: -len(stems & lead.stems))[:_SHORTLIST]
        best = best_matches(query, ((x.question, x.answer, "") for x in near), _SHORTLIST)
        rest = leads if _ASKS_FOR_ALL.search(query) else []
        return dict.fromkeys(lead.id for lead in chain((near[at] for at in best), rest))

    def judged(self, ids: Iterable[str]) -> Iterator[Finding]:
        """Yield those that are findings. Each may open a notebook, so take only what is needed."""
        for judges in filter(None, map(self._with_sources, ids)):
            found, *sources = (judge() for judge in judges)
            yield reading.following(found, sources)

    def _with_sources(self, id: str) -> list[Callable[[], Finding]]:
        """List what judges a finding, and then each that it repeats, however indirectly.

        The list is empty if any of them is no finding, since that one may have become private.
        """
        ids, judges = [id], list[Callable[[], Finding]]()
        for each in ids:  # It grows as we go.
            if each in self._own:
                judge, entry = self._own[each]
            elif place := self._place_of(each):
                judge = partial(self._judged_in, place, each)
                entry = reading.saved(self._project, place)[each][1]
            else:
                return []
            judges.append(judge)
            ids += [x for x in entry.recording.findings if x not in ids]
        return judges

    def _judged_in(self, place: Place, id: str) -> Finding:
        return reading.judged(self._project, place, id, self._shared)

    def _place_of(self, id: str) -> Place | None:
        places = sorted(self._places.get(id, []), key=lambda place: not place.sessions)
        return next((x for x in places if id in reading.saved(self._project, x)), None)

    @cached_property
    def _shared(self) -> dict[str, str]:
        with suppress(MemoryDirError):  # Recalling memories tells the user of it.
            return versions(self._memory)
        return {}


def opened_for_export(path: Path, cells: list[Cell]) -> SavedNotebook:
    """The project is searched only if one of the notebook's answers repeats a finding."""
    findings = cache(lambda: Findings(MemoryDir(Project.around(path.parent).memory)))
    return SavedNotebook(path, cells, is_finding=lambda id: id in findings())

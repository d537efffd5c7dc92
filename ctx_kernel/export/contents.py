"""Give a report its title, its contents and links that lead to its headings."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from bs4 import BeautifulSoup
from markupsafe import Markup

from ctx_kernel.export.sections import Narrative


class Contents:
    """Rewrites the narratives. The first heading of the top level leaves them, as the title."""

    def __init__(self, narratives: Iterable[Narrative]) -> None:
        pages = {each: BeautifulSoup(each.html, "html.parser") for each in narratives}
        headings = [x for page in pages.values() for x in page.select("h1, h2, h3, h4, h5, h6")]
        ids: list[str] = []
        for heading in headings:
            # Jupyter makes ids in this way, so the links that worked there work here.
            id = str(heading.get("id") or heading.get_text().strip().replace(" ", "-"))
            heading["id"] = f"{id}-{len(ids)}" if id in ids else id
            ids.append(str(heading["id"]))
        named = (x for page in pages.values() for x in page.select("[id], a[name]"))
        anchors = [str(x.get("id", x.get("name"))) for x in named]
        targets = {_loosely(x): x for x in reversed(anchors)} | {x: x for x in anchors}
        links = [x for page in pages.values() for x in page.select("a[href^='#']")]
        for link in links:
            wanted = unquote(str(link.attrs.pop("href"))[1:])
            if target := targets.get(wanted) or targets.get(_loosely(wanted)):
                link["href"] = f"#{target}"
        self.title = next((x for x in headings if x.name == "h1"), None)
        if self.title:
            self.title.extract()
        listed = [x for x in headings if x is not self.title and x.name in ("h1", "h2")]
        has_own_contents = len(links) > 2
        self.contents = listed if len(listed) > 2 and not has_own_contents else []
        for narrative, page in pages.items():
            narrative.html = Markup(page.decode())


def _loosely(id: str) -> str:
    """GitHub and VS Code spell a heading's id in lower case, and without punctuation."""
    return re.sub(r"\W", "", id.casefold())

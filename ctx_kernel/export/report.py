"""The report, as an nbconvert exporter. That also puts it in JupyterLab's export menu."""

from pathlib import Path
from typing import Any

import nbformat
from nbconvert.exporters import TemplateExporter
from traitlets import default

CHOICE = "ctx_kernel_report"  # labextension/src/report.ts has the same key.


class ReportExporter(TemplateExporter):
    export_from_notebook = "Report"
    output_mimetype = "text/html"

    @default("file_extension")
    def _html(self) -> str:
        return ".html"

    @default("template_file")
    def _ours(self) -> str:
        return "report.html.j2"

    @default("template_paths")
    def _beside_us(self) -> list[str]:
        return [str(Path(__file__).with_name("templates"))]

    def from_notebook_node(  # type: ignore[override]
        self, nb: Any, resources: dict[str, Any] | None = None, **options: Any
    ) -> tuple[str, dict[str, Any]]:
        # Jupyter imports every exporter just to list them.
        from ctx_kernel.export.page import ReportPage

        resources = resources or {}
        about = resources.get("metadata", {})
        path = Path(about.get("path") or ".", f"{about.get('name') or 'Notebook'}.ipynb")
        # Jupyter's server passes on nothing but the notebook, so a choice travels in its metadata.
        chosen = nb.metadata.get(CHOICE, {})
        cells, answers = chosen.get("cells", ()), chosen.get("answers", ())
        self.page = ReportPage(nb, path.expanduser().resolve(), cells, answers)
        self.environment.globals["page"] = self.page
        # The template is given only what the page holds, so nothing private can slip through it.
        return super().from_notebook_node(nbformat.v4.new_notebook(), resources, **options)

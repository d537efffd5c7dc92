import { Notification } from '@jupyterlab/apputils';
import { PageConfig, PathExt, URLExt } from '@jupyterlab/coreutils';
import type { INotebookContent } from '@jupyterlab/nbformat';
import { ServerConnection } from '@jupyterlab/services';
import { cellsOf, selectedCellsOf } from './cells';
import type { Link } from './link';

/** The server makes the report from the notebook as it stands, so this needs no kernel. */
export async function exportSelection({ panel }: Link): Promise<void> {
  const { context } = panel;
  const cells = selectedCellsOf(panel).map((cell) => cellsOf(panel).indexOf(cell) + 1);
  const content = context.model.toJSON() as INotebookContent;
  content.metadata = { ...content.metadata, ctx_kernel_report: { cells } };
  // The whole path lets the exporter find the project's memories and pictures.
  const name = `${PageConfig.getOption('serverRoot')}/${context.localPath}`;
  const settings = ServerConnection.makeSettings();
  const request = { method: 'POST', body: JSON.stringify({ name, content }) };
  const url = URLExt.join(settings.baseUrl, 'nbconvert', 'report');
  const response = await ServerConnection.makeRequest(url, request, settings);
  if (!response.ok) {
    const text = 'No report was made. To see why, run ctx-kernel export in a terminal.';
    Notification.error(text, { autoClose: false });
    return;
  }
  const html = await response.text();
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([html], { type: 'text/html' }));
  link.download = `${PathExt.basename(context.localPath, '.ipynb')}.html`;
  link.click();
  URL.revokeObjectURL(link.href);
  const page = new DOMParser().parseFromString(html, 'text/html');
  for (const note of page.querySelectorAll('footer > .left-out')) {
    Notification.warning(note.textContent ?? '', { autoClose: false });
  }
}

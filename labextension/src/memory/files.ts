import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Link } from '../link';

/** The memory folder's files, and the project's, as Jupyter serves them. */
export class Files {
  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly link: Link,
  ) {}

  readonly open = (file: string): void => {
    const path = this.pathOf(file);
    if (path.startsWith('..')) {
      const text = 'That file is outside what Jupyter serves. Start it in the project’s root.';
      this.link.tell({ kind: 'error', text });
    } else {
      // Named, because the Markdown preview would load remote images.
      void this.app.commands.execute('docmanager:open', { path, factory: 'Editor' });
    }
  };

  readonly openPrivate = (file: string): void => this.open(`private/${file}`);

  /** Save and close its editors, which would otherwise write it back after it has moved. */
  async close(file: string): Promise<void> {
    for (const widget of [...this.app.shell.widgets('main')]) {
      const { context } = widget as Partial<Pick<NotebookPanel, 'context'>>;
      if (context?.path === this.pathOf(file)) {
        if (context.model.dirty) {
          await context.save();
        }
        widget.dispose();
      }
    }
  }

  /** What a path from the project's root may go on to be. */
  async completions(directory: string): Promise<string[]> {
    const listing = await this.app.serviceManager.contents
      .get(this.pathOf(`../${directory}`))
      .catch(() => null);
    const entries: { name: string; type: string }[] =
      listing?.type === 'directory' ? listing.content : [];
    return entries
      .filter(({ name, type }) => type !== 'notebook' && name !== 'agent-memory')
      .map(({ name, type }) => `${directory}${name}${type === 'directory' ? '/' : ''}`);
  }

  private pathOf(file: string): string {
    const folder = this.link.state.memory?.folder ?? '';
    return PathExt.join(PathExt.dirname(this.link.panel.context.path), folder, file);
  }
}

import { ILayoutRestorer, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { Answers } from './answers';
import { addCommands } from './commands';
import { Decorations } from './decorations';
import { Editor } from './editor';
import { CellFeed } from './feed';
import { Link } from './link';
import { Sidebar } from './panel/Sidebar';
import { Questions } from './Questions';
import { OutputRoutes } from './routes';
import { TaskOutputs } from './tasks';
import { WarmUp } from './warmup';

const SHOW = 'ctx-kernel:show-sidebar';
const TOAST_MS = 6000;
const OUR_BUTTONS = ':is(.ctx-Sidebar, .ctx-CellFooter, .ctx-Ask) button';

/** The first click may put another button under the pointer, such as the next step's Run. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest(OUR_BUTTONS)) {
    event.preventDefault();
    event.stopPropagation();
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'ctx-kernel:plugin',
  description: 'Shows what the ctx-kernel agent knows.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate(
    app,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
  ) {
    const sidebar = new Sidebar(app);
    const links = new WeakMap<NotebookPanel, Link>();

    function linkOf(panel: NotebookPanel): Link {
      let link = links.get(panel);
      if (!link) {
        link = new Link(panel);
        links.set(panel, link);
        new Answers(link);
        new CellFeed(link);
        new Decorations(link);
        new Editor(link, new OutputRoutes(link));
        new Questions(app, link);
        new TaskOutputs(link);
        new WarmUp(link, sidebar);
        link.noticed.connect((from, { kind, text }) => {
          if (!sidebar.isVisible || sidebar.link !== from) {
            const plain = text.replace(/`/g, '');
            Notification.emit(plain, kind === 'error' ? 'error' : 'info', { autoClose: TOAST_MS });
          }
        });
      }
      return link;
    }

    document.addEventListener('click', ignoreSecondClick, true);
    notebooks.widgetAdded.connect((_, panel) => linkOf(panel));
    notebooks.currentChanged.connect((_, panel) => sidebar.follow(panel && linkOf(panel)));
    app.shell.add(sidebar, 'right', { rank: 50 });
    restorer?.add(sidebar, sidebar.id);

    addCommands(app, palette, () => sidebar.link);
    notebooks.activeCellChanged.connect(() =>
      app.commands.notifyCommandChanged('ctx-kernel:refresh'),
    );
    app.commands.addCommand(SHOW, {
      label: 'Show the Agent Sidebar',
      execute: () => app.shell.activateById(sidebar.id),
    });
    palette?.addItem({ command: SHOW, category: 'Agent' });
  },
};

export default plugin;

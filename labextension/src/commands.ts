import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette } from '@jupyterlab/apputils';
import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import { NotebookActions } from '@jupyterlab/notebook';
import {
  AGENT_MAGIC,
  cellsOf,
  errorOf,
  insertCode,
  isPrivate,
  isPrivateTag,
  isPrompt,
  loadsExtension,
  PRIVATE_TAG,
  pageCellsOf,
  selectedCellsOf,
  tagsOf,
} from './cells';
import { agentIcon, newDataIcon } from './icons';
import type { Link } from './link';
import { MARKS } from './outputStates';
import { exportSelection } from './report';

export function addCommands(
  app: JupyterFrontEnd,
  palette: ICommandPalette | null,
  currentLink: () => Link | null,
): void {
  function add(
    name: string,
    looks: Omit<Parameters<typeof app.commands.addCommand>[1], 'execute'>,
    run: (link: Link, cell: ICellModel) => unknown,
    applies: (link: Link, cell: ICellModel) => boolean = () => true,
  ): void {
    const command = `ctx-kernel:${name}`;
    const isEnabled = () => onActiveCell(applies) ?? false;
    app.commands.addCommand(command, { ...looks, isEnabled, execute: () => onActiveCell(run) });
    palette?.addItem({ command, category: 'Agent' });
  }

  function onActiveCell<T>(use: (link: Link, cell: ICellModel) => T): T | undefined {
    const link = currentLink();
    const cell = link?.panel.content.activeCell?.model;
    return link && cell ? use(link, cell) : undefined;
  }

  const newCell = { label: 'New Agent Cell', caption: 'Insert an agent cell below' };
  add('new-agent-cell', { ...newCell, icon: agentIcon }, newAgentCell);
  add('fix-cell', { label: 'Ask the Agent to Fix This' }, fixCell, canFix);
  add(
    'insert-steps',
    { label: 'Turn This Answer into Cells' },
    insertSteps,
    (link, cell) => link.isLoaded && isPrompt(cell),
  );
  add('rerun-stale', { label: 'Re-run What Is Stale' }, rerunStale, (link) => link.isLoaded);
  const caption = 'Refresh answers: run all cells, and rewrite the answers that are out of date';
  const isVisible = () => onActiveCell(({ panel }) => cellsOf(panel).some(isPrompt)) ?? false;
  add('refresh', { label: 'Refresh Answers', caption, icon: newDataIcon, isVisible }, refresh);
  add('report', { label: 'Export Selected Cells as a Report' }, exportSelection);
  const isToggled = () =>
    onActiveCell(({ panel }) => selectedCellsOf(panel).every(isPrivate)) ?? false;
  add('keep-private', { label: 'Keep Private from the Agent', isToggled }, togglePrivate);
}

/** With the notebook's own `%load_ext`, if it has one. */
export function loadAgent({ panel }: Link): Promise<boolean> {
  const { content, sessionContext } = panel;
  const loading = () => content.widgets.filter((cell) => loadsExtension(cell.model)).slice(0, 1);
  if (!loading().length) {
    panel.model?.sharedModel.insertCell(0, { cell_type: 'code', source: '%load_ext ctx_kernel' });
  }
  const active = content.activeCell;
  const done = NotebookActions.runCells(content, loading(), sessionContext);
  content.activeCellIndex = active ? content.widgets.indexOf(active) : 0;
  return done;
}

export async function newAgentCell(link: Link): Promise<void> {
  const { panel } = link;
  const notebook = panel.content;
  if (link.phase === 'not loaded') {
    await loadAgent(link);
  }
  insertCode(panel, notebook.activeCellIndex + 1, [AGENT_MAGIC]);
  const cell = notebook.activeCell;
  await notebook.scrollToItem(notebook.activeCellIndex);
  await cell?.ready;
  notebook.mode = 'edit';
  cell?.editor?.focus();
  cell?.editor?.setCursorPosition({ line: 1, column: 0 });
}

export function canFix(link: Link, cell: ICellModel): boolean {
  const error = errorOf(cell);
  const isCodesFault = error !== null && error !== 'KeyboardInterrupt' && error !== 'CtxError';
  return isCodesFault && link.isLoaded && !isPrompt(cell) && !isPrivate(cell);
}

/** The error's message stays out of the prompt: it may come from data, and a prompt is obeyed. */
export async function fixCell(link: Link, cell: ICellModel): Promise<void> {
  const error = errorOf(cell)?.match(/^\w+$/)?.[0] ?? 'error';
  const label = await link.act('Ask the agent', 'label', { cell: cell.id });
  if (label && cellsOf(link.panel).includes(cell)) {
    const prompt = `Fix the ${error} in the cell above, @${label.name}, in place, and run it.`;
    await runBelow(link, cell, AGENT_MAGIC + prompt);
  }
}

/** In a cell of its own, which has room for its question and its report, and is saved. */
export function rewind(link: Link, cell: ICellModel): Promise<void> {
  return runBelow(link, cell, `%rewind turn-${link.state.turns?.[cell.id]}`);
}

const started = new WeakSet<ICellModel>();

/** A second click does nothing until the first has run. */
async function runBelow({ panel }: Link, cell: ICellModel, source: string): Promise<void> {
  if (!started.has(cell)) {
    started.add(cell);
    insertCode(panel, cellsOf(panel).indexOf(cell) + 1, [source]);
    await NotebookActions.run(panel.content, panel.sessionContext).finally(() =>
      started.delete(cell),
    );
  }
}

/** They replace the agent's cell, so that Run All runs the code once. */
export async function insertSteps(link: Link, cell: ICellModel): Promise<void> {
  const plain = await link.act('Insert as cells', 'steps', { cell: cell.id });
  const index = cellsOf(link.panel).indexOf(cell);
  const notebook = link.panel.model?.sharedModel;
  if (!plain || !notebook || index < 0 || !isCodeCellModel(cell)) {
    return;
  }
  const shown = cell.outputs.toJSON();
  const cells = plain.map(({ kind, source, run, output }) => {
    const own = shown.filter((each) => run && (each.metadata as OfRun)?.ctx_kernel_run === run);
    const printed = output ? [{ output_type: 'stream', name: 'stdout', text: output }] : [];
    const outputs = kind === 'code' ? { outputs: own.length ? own : printed } : {};
    return { cell_type: kind, source, metadata: {}, ...outputs };
  });
  notebook.transact(() => {
    notebook.insertCells(index + 1, cells);
    notebook.deleteCell(index);
  });
  link.tell({
    kind: 'done',
    text: 'The turn is now ordinary cells. Z in command mode undoes that.',
  });
}

type OfRun = { ctx_kernel_run?: string } | undefined;

export async function rerunStale(link: Link): Promise<void> {
  const ids = (await link.act('Re-run what is stale', 'stale', {})) ?? [];
  const { content, sessionContext } = link.panel;
  const cells = content.widgets.filter((cell) => ids.includes(cell.model.id));
  await NotebookActions.runCells(content, cells, sessionContext);
}

async function refresh(link: Link): Promise<void> {
  if (link.phase === 'not loaded') {
    await loadAgent(link);
  }
  if (await link.act('Refresh answers', 'refresh', {})) {
    await NotebookActions.runAll(link.panel.content, link.panel.sessionContext);
  }
}

/** A selection that is only partly private becomes private, which is the safe way to err. */
async function togglePrivate(link: Link): Promise<void> {
  const cells = selectedCellsOf(link.panel);
  if (cells.every(isPrivate)) {
    removePrivateTags(link, cells);
    return;
  }
  for (const cell of cells.filter((each) => !isPrivate(each))) {
    cell.setMetadata('tags', [...tagsOf(cell), PRIVATE_TAG]);
  }
  if (link.isLoaded) {
    await link.act('Erase what was stored', 'keepPrivate', { cells: pageCellsOf(link.panel) });
  } else {
    link.tell({ kind: 'done', text: MARKS.marked.about });
  }
}

function removePrivateTags(link: Link, cells: ICellModel[]): void {
  for (const cell of cells) {
    cell.setMetadata(
      'tags',
      tagsOf(cell).filter((tag) => !isPrivateTag(tag)),
    );
  }
  const cure = cells.some(isPrivate) ? 'remove its `ctx: private` line and ' : '';
  const text = `A cell is private while it shows a lock. To let the agent see it, ${cure}run it again.`;
  link.tell({ kind: 'done', text });
}

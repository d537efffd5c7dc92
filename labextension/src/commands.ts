import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { ICellModel } from '@jupyterlab/cells';
import { NotebookActions } from '@jupyterlab/notebook';
import {
  AGENT_MAGIC,
  cellsOf,
  errorOf,
  insertAndRun,
  insertCode,
  isPrivate,
  isPrivateTag,
  isPrompt,
  PRIVATE_TAG,
  pageCellsOf,
  selectedCellsOf,
  sourceOf,
  tagsOf,
} from './cells';
import { agentIcon } from './icons';
import type { Link } from './link';
import { MARKS } from './outputStates';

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
    { label: "Insert the Agent's Steps as Cells" },
    insertSteps,
    (link, cell) => link.isLoaded && isPrompt(cell),
  );
  add('rerun-stale', { label: 'Re-run What Is Stale' }, rerunStale, (link) => link.isLoaded);
  const isToggled = () =>
    onActiveCell(({ panel }) => selectedCellsOf(panel).every(isPrivate)) ?? false;
  add('keep-private', { label: 'Keep Private from the Agent', isToggled }, togglePrivate);
}

export async function newAgentCell({ panel }: Link): Promise<void> {
  const notebook = panel.content;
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
export function fixCell({ panel }: Link, cell: ICellModel): Promise<void> {
  const error = errorOf(cell)?.match(/^\w+$/)?.[0] ?? 'error';
  const start = sourceOf(cell).trim().split('\n', 1)[0]?.slice(0, 60).replaceAll('`', "'");
  const prompt = `Fix the ${error} in the cell that starts with \`${start}\`.`;
  return insertAndRun(panel, cellsOf(panel).indexOf(cell) + 1, AGENT_MAGIC + prompt);
}

export async function insertSteps(link: Link, cell: ICellModel): Promise<void> {
  const steps = await link.act('Insert as cells', 'steps', { cell: cell.id });
  const cells = cellsOf(link.panel);
  if (!steps || !cells.includes(cell)) {
    return;
  }
  const below = cells.indexOf(cell) + 1;
  const isThere = steps.every((step, n) => cells[below + n]?.sharedModel.getSource() === step);
  if (!isThere) {
    insertCode(link.panel, below, steps);
  }
  const text = !steps.length
    ? 'None of this turn’s code ran to its end, so there is nothing to insert.'
    : isThere
      ? 'Its steps are already in the cells below it.'
      : 'Inserted below. Run All now runs these steps twice, unless you delete the agent cell.';
  link.tell({ kind: 'done', text });
}

/** In a cell of its own, which has room for its question and its report, and is saved. */
export function rewind({ panel, state }: Link, cell: ICellModel): Promise<void> {
  const source = `%rewind turn-${state.turns?.[cell.id]}`;
  return insertAndRun(panel, cellsOf(panel).indexOf(cell) + 1, source);
}

export async function rerunStale(link: Link): Promise<void> {
  const ids = (await link.act('Re-run what is stale', 'stale', {})) ?? [];
  const { content, sessionContext } = link.panel;
  const cells = content.widgets.filter((cell) => ids.includes(cell.model.id));
  await NotebookActions.runCells(content, cells, sessionContext);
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

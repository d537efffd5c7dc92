/** Ask an out-of-date answer anew, and keep the answers that a stopped Run All did not reach. */

import { type Cell, type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { ExecutionCount, IOutput } from '@jupyterlab/nbformat';
import { NotebookActions } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { isPrompt } from './cells';
import { loadAgent } from './commands';
import type { Link } from './link';

type Kept = { outputs: IOutput[]; trusted: boolean; count: ExecutionCount };

export class Answers {
  private readonly kept = new WeakMap<Cell, Kept>();
  private readonly asking = new WeakSet<Cell>();

  constructor(private readonly link: Link) {
    link.panel.content.node.addEventListener('click', (event) => this.onClick(event));
    NotebookActions.executionScheduled.connect(this.keep, this);
    NotebookActions.executed.connect(this.putBack, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
  }

  /** A second click does nothing until the first has run. */
  private async onClick({ target }: Event): Promise<void> {
    const button = (target as Element).closest('.ctx-AskAnew');
    const cell = button && this.link.panel.content.widgets.find((x) => x.node.contains(button));
    if (cell && !this.asking.has(cell)) {
      this.asking.add(cell);
      await this.askAnew(cell).finally(() => this.asking.delete(cell));
    }
  }

  private async askAnew(cell: Cell): Promise<void> {
    const { link } = this;
    if (link.phase === 'not loaded') {
      await loadAgent(link);
    }
    if (await link.act('Ask anew', 'askAnew', { cell: cell.model.id })) {
      await NotebookActions.runCells(link.panel.content, [cell], link.panel.sessionContext);
    }
  }

  /** JupyterLab empties a cell as soon as it is queued, though an error above may then abort it. */
  private keep(_: unknown, { cell }: { cell: Cell }): void {
    const { model } = cell;
    if (isCodeCellModel(model) && isPrompt(model) && model.outputs.length) {
      const { trusted, executionCount: count } = model;
      this.kept.set(cell, { outputs: model.outputs.toJSON(), trusted, count });
    }
  }

  private putBack(_: unknown, { cell, success }: { cell: Cell; success: boolean }): void {
    const { model } = cell;
    const kept = this.kept.get(cell);
    this.kept.delete(cell);
    if (kept && !success && isCodeCellModel(model) && !model.outputs.length) {
      model.trusted = kept.trusted; // Queueing made it trusted, which saved outputs must not become.
      model.outputs.fromJSON(kept.outputs);
      model.executionCount = kept.count;
    }
  }
}

/** The kernel cannot redraw an answer from before a restart, so the page warns above that one. */
export function bannerOf({ state }: Link, cell: ICellModel): string {
  const why = state.outOfDate?.[cell.id];
  if (!why || !isCodeCellModel(cell)) {
    return '';
  }
  const pages = cell.outputs
    .toJSON()
    .map((x) => (x.data as Record<string, unknown>)?.['text/html']);
  const needsOne = pages.length && !pages.some((page) => String(page).includes('ctx-AskAnew'));
  return needsOne && state.activity?.cell !== cell.id ? `This answer is out of date. ${why}` : '';
}

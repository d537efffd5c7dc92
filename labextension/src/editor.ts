/** Carry out the kernel's orders to change cells. Only the tab that ran the prompt does. */

import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import { Signal } from '@lumino/signaling';
import { cellsOf, cellWithId, isPrivate, pageCellsOf, sourceOf } from './cells';
import type { Link } from './link';
import type { CellContent, Order } from './protocol';
import type { OutputRoutes } from './routes';
import { wasThisTabs } from './tab';

type Put = Extract<Order, { action: 'put' }>;
/** What it takes to put the cell back. */
type Before = { old: object | null; after: string };

export class Editor {
  private lastOrder = '';

  constructor(
    private readonly link: Link,
    private readonly routes: OutputRoutes,
  ) {
    link.ordered.connect(this.onOrder, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
  }

  /** The kernel repeats an order until it has a reply. */
  private onOrder(link: Link, order: Order): void {
    if (!wasThisTabs(order.page) || order.id === this.lastOrder || !link.panel.context.isReady) {
      return;
    }
    this.lastOrder = order.id;
    let result: object;
    try {
      result = this.carryOut(order);
    } catch (error) {
      result = { error: (error as Error).message };
    }
    link.reply(order.id, { ...result, cells: pageCellsOf(link.panel) });
    link.sendCellsUrgently(); // else a list that is queued in a Run All would bring the old back
  }

  private carryOut(order: Order): object {
    if (order.action === 'look') {
      return {};
    }
    const cell = cellWithId(this.link.panel, order.cell);
    check(cell, order.expected, order.action === 'put');
    const before = this.before(cell);
    if (order.action === 'put') {
      this.put(cell, order);
    } else if (cell && isCodeCellModel(cell)) {
      if (order.action === 'run') {
        cell.clearExecution();
        cell.executionCount = order.count;
      }
      this.routes.add(order.parent, cell);
    }
    return before;
  }

  private before(cell: ICellModel | undefined): Before {
    const cells = cellsOf(this.link.panel);
    const above = cell && cells[cells.indexOf(cell) - 1];
    return {
      old: cell ? { ...cell.toJSON(), source: sourceOf(cell) } : null,
      after: above?.id ?? '',
    };
  }

  private put(cell: ICellModel | undefined, { cell: id, after, content }: Put): void {
    const { panel } = this.link;
    const cells = cellsOf(panel);
    if (cell && content) {
      rewrite(cell, content);
    } else if (cell) {
      panel.model?.sharedModel.deleteCell(cells.indexOf(cell));
    } else if (content) {
      const index = cells.findIndex((each) => each.id === after) + 1;
      const whole = { cell_type: 'code', metadata: {}, ...content, id };
      panel.model?.sharedModel.insertCell(index || !after ? index : cells.length, whole);
    }
  }
}

function check(cell: ICellModel | undefined, expected: string | null, isEdit: boolean): void {
  if (cell && isPrivate(cell)) {
    throw new Error('The cell is private, so it was left as it is.');
  }
  if (expected !== null && (!cell || sourceOf(cell) !== expected)) {
    throw new Error(
      'The user has changed that cell meanwhile, so nothing was done. Read it again.',
    );
  }
  if (
    cell &&
    isEdit &&
    [cell.getMetadata('editable'), cell.getMetadata('deletable')].includes(false)
  ) {
    throw new Error('The cell is locked against changes.');
  }
  if (cell && isCodeCellModel(cell) && cell.executionState === 'running') {
    throw new Error('The cell is waiting to run as it is now, so it was left alone.');
  }
}

/** The text is a step of its own in the cell's undo history. */
function rewrite(cell: ICellModel, content: CellContent): void {
  const history = (cell.sharedModel as { undoManager?: { stopCapturing(): void } }).undoManager;
  if (sourceOf(cell) !== content.source) {
    history?.stopCapturing();
    cell.sharedModel.setSource(content.source);
    history?.stopCapturing();
  }
  if (isCodeCellModel(cell)) {
    cell.clearExecution();
    cell.outputs.fromJSON(content.outputs ?? []);
    cell.executionCount = content.execution_count ?? null;
  }
}

/**
 * When the kernel is sent the notebook's cells: ahead of our magics, when privacy changes, and
 * after cells have run or moved, since what is stale depends on their order.
 */

import type { Cell, ICellModel } from '@jupyterlab/cells';
import { type Notebook, NotebookActions } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { cellsOf, isPrivate, loadsExtension, usesOurMagic } from './cells';
import { PrivacyFollower } from './following';
import type { Link } from './link';

type Execution = { notebook: Notebook; cell: Cell };

const SETTLE_MS = 150;

export class CellFeed {
  private readonly watched = new WeakSet<ICellModel>();
  private readonly queuedLoads = new Set<Cell>();
  /** The ids of the private cells, as last reported to the loaded extension. */
  private reported = new Set<string>();
  private wasLoaded = false;
  private isDue = false;
  private timer = 0;
  private readonly follower: PrivacyFollower;

  constructor(private readonly link: Link) {
    const { panel } = link;
    this.follower = new PrivacyFollower(panel);
    NotebookActions.executionScheduled.connect(this.onScheduled, this);
    NotebookActions.executed.connect(this.onExecuted, this);
    link.changed.connect(this.onLinkChanged, this);
    panel.model?.cells.changed.connect(this.onCellsChanged, this);
    panel.disposed.connect(() => Signal.clearData(this));
    void panel.context.ready.then(() => this.onCellsChanged());
  }

  /** JupyterLab sends the cell's execute request right after this signal, also in a Run All. */
  private onScheduled(_: unknown, { notebook, cell }: Execution): void {
    const { link } = this;
    if (notebook !== link.panel.content) {
      return;
    }
    // A kernel without the extension logs a line for each message, so it gets none once we know.
    const mayListen = link.phase !== 'not loaded' || this.queuedLoads.size > 0;
    if (mayListen && usesOurMagic(cell.model)) {
      link.sendCells();
    }
    if (loadsExtension(cell.model)) {
      this.queuedLoads.add(cell);
      link.forgetSentCells(); // a newly loaded extension has none
    }
  }

  private onExecuted(_: unknown, { cell }: Execution): void {
    this.queuedLoads.delete(cell);
    this.sendWhenSettled();
  }

  /** A Run All sends one list, at its end. */
  private sendWhenSettled(): void {
    const { link } = this;
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => {
      if (link.panel.isDisposed || !link.isLoaded) {
        return;
      }
      if (link.kernel?.status === 'busy') {
        this.sendWhenSettled();
      } else {
        link.sendCells();
      }
    }, SETTLE_MS);
  }

  /** A cell may have become private while the extension was loading, with a turn queued. */
  private onLinkChanged(): void {
    if (this.wasLoaded !== this.link.isLoaded) {
      this.wasLoaded = this.link.isLoaded;
      this.reported.clear();
      this.reportSoon();
    }
  }

  private onCellsChanged(): void {
    for (const cell of cellsOf(this.link.panel)) {
      if (!this.watched.has(cell)) {
        this.watched.add(cell);
        cell.contentChanged.connect(this.reportSoon, this);
        cell.metadataChanged.connect(this.reportSoon, this);
      }
    }
    this.reportSoon();
    this.sendWhenSettled();
  }

  /** One command may change many cells, and they go in one message. */
  private reportSoon(): void {
    if (!this.isDue) {
      this.isDue = true;
      queueMicrotask(() => this.report());
    }
  }

  private report(): void {
    const { link, reported } = this;
    this.isDue = false;
    if (link.panel.isDisposed || !link.panel.context.isReady) {
      return;
    }
    this.follower.follow();
    if (!link.isLoaded) {
      return;
    }
    const ids = cellsOf(link.panel)
      .filter(isPrivate)
      .map((cell) => cell.id);
    if (ids.length !== reported.size || ids.some((id) => !reported.has(id))) {
      this.reported = new Set(ids);
      link.sendCellsUrgently();
    }
  }
}

/**
 * Tags each cell that a merge, a split or a paste gives the text of a private cell. The tag is
 * saved with the notebook, so it also holds where no kernel has seen the change.
 */

import type { ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { cellsOf, isPrivate, PRIVATE_TAG, sourceOf, tagsOf } from './cells';

const SHORTEST_PASTE = 8;
const ONLY_A_NAME = /^(?:[A-Za-z_][A-Za-z_.]*\d?|(?:import|from) .*)$/;

/** What was last copied or cut from a private cell, in any notebook. */
let copied = '';

type Seen = { source: string; isPrivate: boolean };

export class PrivacyFollower {
  private seen = new Map<string, Seen>();

  constructor(private readonly panel: NotebookPanel) {
    for (const event of ['copy', 'cut']) {
      panel.node.addEventListener(event, (each) => this.onCopied(each as ClipboardEvent));
    }
  }

  /** Call this once a command has made all its changes. */
  follow(): void {
    const cells = cellsOf(this.panel);
    const hasNewCells = cells.some((cell) => !this.seen.has(cell.id));
    const isReshaped = hasNewCells || cells.length !== this.seen.size;
    const moved = isReshaped ? this.changedPrivateSources(cells) : [];
    for (const cell of this.seen.size ? cells : []) {
      const [old, source] = [this.seen.get(cell.id)?.source ?? '', sourceOf(cell)];
      if (source === old || isPrivate(cell) || !source.trim()) {
        continue;
      }
      const isPiece = moved.some((whole) => whole.includes(source.trim()));
      const gains = (text: string) => text && source.includes(text) && !old.includes(text);
      if (isPiece || [...moved, copied].some(gains)) {
        cell.setMetadata('tags', [...tagsOf(cell), PRIVATE_TAG]);
      }
    }
    this.seen = new Map(
      cells.map((cell) => [cell.id, { source: sourceOf(cell), isPrivate: isPrivate(cell) }]),
    );
  }

  private changedPrivateSources(cells: ICellModel[]): string[] {
    const now = new Map(cells.map((cell) => [cell.id, sourceOf(cell)]));
    return [...this.seen]
      .filter(([id, was]) => was.isPrivate && now.get(id) !== was.source)
      .map(([, was]) => was.source.trim());
  }

  private onCopied(event: ClipboardEvent): void {
    const from = this.panel.content.widgets.find((cell) =>
      cell.node.contains(event.target as Node),
    );
    // The editor fills the clipboard itself, and an output is copied as the selection.
    const text = (event.clipboardData?.getData('text/plain') || String(getSelection())).trim();
    const isTelling = text.length >= SHORTEST_PASTE && !ONLY_A_NAME.test(text);
    copied = from && isTelling && this.seen.get(from.model.id)?.isPrivate ? text : '';
  }
}

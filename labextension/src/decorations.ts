/** What is added to each cell: its mark, a line under its output, and Markdown for a prompt. */

import { type Cell, type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import { Signal } from '@lumino/signaling';
import { bannerOf } from './answers';
import { goesWithNextPrompt, isPrivate, isPrompt } from './cells';
import { canFix, fixCell, insertSteps, rerunStale, rewind } from './commands';
import type { Link } from './link';
import { MARKS, type Mark } from './outputStates';
import type { Output } from './protocol';

const MARKDOWN = 'text/x-markdown'; // not the notebook's own, which takes "$5 and $6" for TeX

export class Decorations {
  private outputs: Record<string, Output> | undefined;
  private latest = new Map<string, Output>();
  private readonly watched = new WeakSet<Cell>();
  private readonly drawn = new WeakMap<Cell, string>();
  private readonly dirty = new Set<Cell>();

  constructor(private readonly link: Link) {
    link.changed.connect(this.touchAll, this);
    link.panel.model?.cells.changed.connect(this.touchAll, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
    this.touchAll();
  }

  private touchAll(): void {
    for (const cell of this.link.panel.content.widgets) {
      this.touch(cell);
    }
  }

  /** Changes come in bursts, so they are drawn together, once a frame. */
  private touch(cell: Cell): void {
    if (!this.dirty.size) {
      requestAnimationFrame(() => this.drawDirty());
    }
    this.dirty.add(cell);
  }

  private drawDirty(): void {
    if (this.outputs !== this.link.state.outputs) {
      this.outputs = this.link.state.outputs;
      this.latest = new Map(Object.values(this.outputs ?? {}).map((run) => [run.cell ?? '', run]));
    }
    const cells = [...this.dirty].filter((cell) => !cell.isDisposed && !cell.model.isDisposed);
    this.dirty.clear();
    for (const cell of cells) {
      this.watch(cell);
      this.highlight(cell);
      this.draw(cell);
    }
  }

  private watch(cell: Cell): void {
    if (!this.watched.has(cell)) {
      this.watched.add(cell);
      const { contentChanged, metadataChanged, mimeTypeChanged } = cell.model;
      for (const signal of [contentChanged, metadataChanged, mimeTypeChanged]) {
        signal.connect(() => this.touch(cell), this);
      }
    }
  }

  private highlight(widget: Cell): void {
    const cell = widget.model;
    widget.toggleClass('ctx-Prompt', isPrompt(cell));
    if (isPrompt(cell)) {
      cell.mimeType = MARKDOWN;
    } else if (isCodeCellModel(cell) && cell.mimeType === MARKDOWN) {
      cell.mimeType = this.link.panel.content.codeMimetype;
    }
  }

  /** A lock is a promise, so only the kernel's word puts one on a cell or takes it off. */
  private stateOf(cell: ICellModel): Mark | undefined {
    const { phase, state } = this.link;
    if (state.unrecorded?.[cell.id]?.state === 'private') {
      return 'private';
    }
    if (isPrivate(cell)) {
      return phase === 'no kernel' || phase === 'not loaded' ? 'marked' : 'pending';
    }
    if (phase !== 'live') {
      return undefined;
    }
    const known = state.unrecorded?.[cell.id] ?? this.latest.get(cell.id);
    return known?.state ?? (goesWithNextPrompt(cell) ? 'waiting' : undefined);
  }

  private draw(cell: Cell): void {
    const state = this.stateOf(cell.model);
    const latest = this.latest.get(cell.model.id);
    const footer = footerOf(this.link, cell.model, latest);
    const lacks = (latest?.state === state && latest?.lacks) || '';
    const banner = bannerOf(this.link, cell.model);
    const drawing = JSON.stringify([state, lacks, banner, footer]);
    if (this.drawn.get(cell) === drawing) {
      return;
    }
    this.drawn.set(cell, drawing);
    const ours = '.ctx-CellMark, .ctx-CellFooter, .ctx-AnswerBanner';
    for (const old of Array.from(cell.node.querySelectorAll(ours))) {
      old.remove();
    }
    if (state) {
      cell.node.append(mark(state, lacks));
    }
    if (banner) {
      const parts = [`${banner} `, element('button', 'ctx-AskAnew', 'Ask anew')];
      const outputs = cell.node.querySelector('.jp-Cell-outputWrapper');
      cell.node.insertBefore(element('div', 'ctx-AnswerBanner', ...parts), outputs);
    }
    if (footer.length) {
      const parts = footer.map(({ text, onClick }) =>
        onClick ? button(text, onClick) : element('span', 'ctx-mod-warning', text),
      );
      cell.node.append(element('div', 'ctx-CellFooter', ...parts));
    }
  }
}

/** A warning, or with `onClick` a link. */
type FooterPart = { text: string; onClick?(): unknown };

function footerOf(link: Link, cell: ICellModel, latest: Output | undefined): FooterPart[] {
  const { activity, outOfDate, staleCells, turns = {} } = link.state;
  const parts: FooterPart[] = [];
  const turn = activity?.cell === cell.id ? undefined : turns[cell.id];
  if (canFix(link, cell)) {
    parts.push({ text: 'Ask the agent to fix this', onClick: () => fixCell(link, cell) });
  }
  if (turn && isPrompt(cell) && latest?.byAgent) {
    parts.push({ text: 'Insert as cells', onClick: () => insertSteps(link, cell) });
  }
  if (turn) {
    const isLast = Object.values(turns).every((other) => other <= turn);
    const text = isLast ? 'Rewind this turn' : 'Rewind this turn and later ones';
    parts.push({ text, onClick: () => rewind(link, cell) });
  }
  if (staleCells?.[cell.id] && !outOfDate?.[cell.id]) {
    const usual = `it rests on ${staleCells[cell.id]}, which has changed.`;
    parts.push({ text: `Stale: ${link.state.staleReasons?.[cell.id] ?? usual}` });
  }
  if (staleCells?.[cell.id]) {
    parts.push({ text: 'Re-run what is stale', onClick: () => rerunStale(link) });
  }
  return parts;
}

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function button(label: string, onClick: () => unknown): HTMLElement {
  const node = element('button', 'ctx-TextButton', label);
  node.addEventListener('click', onClick);
  node.dataset.lmSuppressShortcuts = 'true'; // or Enter would open the cell's editor
  return node;
}

function mark(state: Mark, lacks: string): HTMLElement {
  const { icon } = MARKS[state];
  const about = `${MARKS[state].about} ${lacks}`.trim();
  const node = element('span', 'ctx-CellMark ctx-Mark', icon.element({ tag: 'span' }));
  Object.assign(node, { title: about, role: 'img', ariaLabel: about });
  node.dataset.state = state;
  return node;
}

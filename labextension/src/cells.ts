/** Read and add a notebook's cells. */

import { type ICellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { PageCell } from './protocol';

export const PRIVATE_TAG = 'ctx-private';
export const AGENT_MAGIC = '%%agent\n';

// ctx_kernel/notebook/cells.py has the same patterns.
const GAP = String.raw`[^\S\n]|[\u200b-\u200d\u2060\ufeff]`;
const WORDS = String.raw`ctx(?:[-_]kernel)?(?:${GAP}|[-_:=.\uff1a\u2010-\u2015])*private\b`;
const COMMENT = String.raw`(?:#|<!--|--|//|/\*|%)(?:${GAP}|[(\[!*])*${WORDS}`;
const MARKER = new RegExp(String.raw`${COMMENT}|^[^\w\n"']*${WORDS}[^\w\n]*$`, 'im');
const PROMPT = /^(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:%%agent\b|%agent\b.*\s*$)/;
const OUR_MAGIC = /^[ \t]*(?:\w+[ \t]*=[ \t]*)?%(?:%?agent|compact|context|memory|rewind)\b/m;
const LOAD_MAGIC = /^[ \t]*%(?:re)?load_ext[ \t]+ctx_kernel\b/m;
const OUR_LINE =
  /^\s*(?:#|$|%(?:compact|context|memory|rewind|(?:re)?load_ext ctx_kernel|config CtxKernel)\b)/;

export function cellsOf(panel: NotebookPanel): ICellModel[] {
  return [...(panel.model?.cells ?? [])];
}

export function sourceOf(cell: ICellModel): string {
  return cell.sharedModel.getSource();
}

export function pageCellsOf(panel: NotebookPanel): PageCell[] {
  return cellsOf(panel).map((cell) => ({
    id: cell.id,
    type: cell.type,
    source: sourceOf(cell),
    tags: tagsOf(cell),
    count: countOf(cell),
  }));
}

export function countOf(cell: ICellModel): number {
  return (isCodeCellModel(cell) && cell.executionCount) || 0;
}

export function cellWithId(panel: NotebookPanel, id: string): ICellModel | undefined {
  return cellsOf(panel).find((cell) => cell.id === id);
}

export function selectedCellsOf({ content }: NotebookPanel): ICellModel[] {
  return content.widgets.filter((cell) => content.isSelectedOrActive(cell)).map((c) => c.model);
}

export function usesOurMagic(cell: ICellModel): boolean {
  return OUR_MAGIC.test(sourceOf(cell));
}

export function loadsExtension(cell: ICellModel): boolean {
  return LOAD_MAGIC.test(sourceOf(cell));
}

export function isPrompt(cell: ICellModel): boolean {
  return cell.type === 'code' && PROMPT.test(sourceOf(cell));
}

export function tagsOf(cell: ICellModel): string[] {
  const tags: unknown = cell.getMetadata('tags');
  return Array.isArray(tags) ? tags.map(String) : [];
}

export function isPrivateTag(tag: string): boolean {
  return MARKER.test(tag);
}

export function isPrivate(cell: ICellModel): boolean {
  return tagsOf(cell).some(isPrivateTag) || MARKER.test(sourceOf(cell));
}

/** For a cell that the kernel has not seen run. Markdown goes from the page, saved or not. */
export function goesWithNextPrompt(cell: ICellModel): boolean {
  const source = sourceOf(cell);
  if (!isCodeCellModel(cell)) {
    return cell.type === 'markdown' && source.trim() !== '';
  }
  const isOurs = isPrompt(cell) || source.split('\n').every((line) => OUR_LINE.test(line));
  return !isOurs && cell.executionCount !== null;
}

/** The class of the exception that its last run ended in. */
export function errorOf(cell: ICellModel): string | null {
  if (!isCodeCellModel(cell) || !cell.outputs.length) {
    return null;
  }
  const last = cell.outputs.get(cell.outputs.length - 1);
  return last.type === 'error' ? String(last.toJSON().ename) : null;
}

export function insertCode(panel: NotebookPanel, index: number, sources: string[]): void {
  const cells = sources.map((source) => ({ cell_type: 'code', source, metadata: {} }));
  panel.model?.sharedModel.insertCells(index, cells);
  panel.content.activeCellIndex = index;
  panel.content.deselectAll();
}

/** False if the notebook no longer has that cell. */
export function jumpTo(panel: NotebookPanel, id: string): boolean {
  const index = cellsOf(panel).findIndex((cell) => cell.id === id);
  if (index >= 0) {
    panel.content.activeCellIndex = index;
    panel.content.deselectAll();
    void panel.content.scrollToItem(index, 'center');
  }
  return index >= 0;
}

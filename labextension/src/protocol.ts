/** What passes between this extension and ctx_kernel/frontend/sidebar/. */

import type { ICodeCell } from '@jupyterlab/nbformat';
import type { MemoryActions, MemoryState } from './memory/protocol';

export const COMM = 'ctx-kernel.sidebar';
export const VERSION = 4;
/** The type of a request on the control channel, which a busy kernel still reads. */
export const URGENT_REQUEST = 'ctx_kernel_request';

/** A cell as the page has it now, saved or not. Lists of them are in notebook order. */
export type PageCell = { id: string; type: string; source: string; tags: string[]; count: number };

export interface Question {
  id: string;
  text: string;
  /** The first is the usual answer, and the last does no harm. */
  options: { id: string; label: string }[];
  takesCorrection: boolean;
  /** The step or the diff, with invisible characters spelt out. */
  shown: string;
  /** The step as it is, if it can be edited. */
  code: string;
  isDiff: boolean;
  /** Where to ask, if not at the running cell. */
  cell: string;
}

export interface Activity {
  line?: string;
  cell?: string;
  /** The ids of the running cell's execute request, and of the connection that sent it. */
  request?: string;
  page?: string;
  question?: Question;
  /** A question that waits in Jupyter's own input box. */
  typed?: string;
}

/** What a busy kernel has the page do. `expected` is the source that the cell must still have. */
export type Order = { id: string; page: string } & (
  | { action: 'look' }
  | {
      action: 'put';
      cell: string;
      after: string;
      content: CellContent | null;
      expected: string | null;
    }
  | { action: 'run'; cell: string; expected: string; parent: string; count: number }
  | { action: 'resume'; cell: string; expected: string; parent: string }
);

/** A cell as in a notebook's file. What it leaves out is cleared, or taken from the old cell. */
export type CellContent = Partial<ICodeCell> & { source: string };

export type PlainCell = { kind: string; source: string; run: string; output: string };

export type OutputState =
  | 'whole'
  | 'previewed'
  | 'partial'
  | 'pinned'
  | 'waiting'
  | 'listed'
  | 'replayed'
  | 'cleared'
  | 'summarised'
  | 'dropped'
  | 'superseded'
  | 'erased'
  | 'private';

export interface Output {
  state: OutputState;
  gist: string;
  /** The first line of an agent's step. */
  title?: string;
  cell?: string;
  byAgent?: boolean;
  failed?: boolean;
  /** A sentence on what the model lacks of an output that is in its view. */
  lacks?: string;
}

export interface Meter {
  model: string;
  /** The latest turn was an outside agent's, whose context is its own. */
  isOutside: boolean;
  size: number;
  budget: number;
  threshold: number;
  kinds: { kind: string; tokens: number }[];
  cost: string;
  cacheShare: number;
  canUndo: boolean;
}

export interface Round {
  tokens: number;
  turn: number;
  event: '' | 'cleared' | 'snipped' | 'compacted' | 'undone';
}

export interface Rule {
  number: number;
  text: string;
  origin: string;
  /** The rest is for a definition. A plain rule has no name. */
  name: string;
  code: string;
  meaning: string;
  earlier: string[];
  reviewed: boolean;
  shared: boolean;
}

/** A definition whose code this user has yet to approve. */
export interface Waiting {
  name: string;
  text: string;
  code: string;
  version: string;
}

export interface Task {
  text: string;
  /** The id of the kernel that ran it, which changes at each restart. */
  kernel: string;
  state: string;
  steps: number;
  cost: string;
  problem: string;
  hasChanges: boolean;
}

/** Any part may be missing: there may be no session yet, or the page may have joined mid-turn. */
export interface State {
  activity?: Activity;
  /** The kinds of step that run unasked. */
  always?: string[];
  /** Whether outside agents can reach the kernel. */
  isShared?: boolean;
  setup?: { model: string; hasModel: boolean };
  breaker?: { failures: number; open: boolean };
  trouble?: string;
  meter?: Meter;
  /** The cost of background work, while there is no conversation to have a meter. */
  spent?: string;
  rounds?: Record<string, Round>;
  /** By run id, oldest first. */
  outputs?: Record<string, Output>;
  /** By cell id: the cells that the kernel holds private, and those that ran since the last magic. */
  unrecorded?: Record<string, Output>;
  /** By cell id: why its answer may no longer hold. */
  outOfDate?: Record<string, string>;
  /** By cell id: why it is not known whether its answer holds. */
  notKnown?: Record<string, string>;
  /** By cell id, and by variable: the input that has changed since it was made. */
  staleCells?: Record<string, string>;
  staleVariables?: Record<string, string>;
  /** By cell id: why it is stale, if that is not simply a changed input. */
  staleReasons?: Record<string, string>;
  /** By cell id: the number of its turn, unless that was taken back. */
  turns?: Record<string, number>;
  memory?: MemoryState;
  /** The ids of the memories that the latest turn used. */
  remembered?: { recalled: string[]; wrote: string[] };
  rules?: { entries: Rule[]; remarks: string[] };
  team?: { waiting: Waiting[]; remarks: string[] };
  notes?: string;
  scratchpad?: string[];
  plan?: { text: string; progress: 'pending' | 'active' | 'done' }[];
  variables?: Record<string, string>;
  tasks?: Record<string, Task>;
}

export interface Page {
  text: string;
  next: number;
  length: number;
  images: string[];
}

/** Each action's arguments and result. A string is a line for the user. */
export interface Actions extends MemoryActions {
  join(given: { path: string; cells: PageCell[] }): null;
  rename(given: { path: string; cells: PageCell[] }): null;
  cells(given: { cells: PageCell[] }): null;
  warmUp(given: Record<string, never>): null;
  keepPrivate(given: { cells: PageCell[] }): string;
  compact(given: { undo: boolean }): string;
  pin(given: { pinned: boolean; run?: string; cell?: string }): string;
  addRule(given: { text: string }): string;
  dropRule(given: { number: number }): string;
  definition(given: { verb: string; name: string }): string;
  correctDefinition(given: { name: string; text: string; code: string }): string;
  approveDefinition(given: { name: string; version: string }): null;
  restoreRules(given: { numbers: number[] }): string;
  read(given: { run: string; offset: number }): Page;
  report(given: { id: string }): { html: string };
  label(given: { cell: string }): { name: string };
  unresolve(given: { id: string }): string;
  cancel(given: { id: string }): null;
  revoke(given: Record<string, never>): string;
  shareKernel(given: Record<string, never>): null;
  unshareKernel(given: Record<string, never>): null;
  steps(given: { cell: string }): PlainCell[];
  askAnew(given: { cell: string }): true;
  refresh(given: Record<string, never>): true;
  stale(given: Record<string, never>): string[];
  task(given: { verb: 'wait' | 'apply' | 'discard'; id: string }): string;
}

export interface Reply {
  to: string;
  result?: unknown;
  error?: string;
  undo?: Undo | null;
}

/** The request that takes another back. */
export type Undo = { action: keyof Actions; arguments: Parameters<Actions[keyof Actions]>[0] };

export interface Message {
  version: number;
  loaded?: boolean;
  reply?: Reply;
  order?: Order;
  revision?: number;
  snapshot?: State;
  patch?: object;
  /** The few parts that a page needs while the kernel is too busy to answer it. */
  pulse?: State;
}

/** Apply a JSON merge patch (RFC 7386). Parts that it leaves alone keep their identity. */
export function patched(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) {
    return patch;
  }
  // A Map, because keys come from the user, and a variable may be called `constructor`.
  const merged = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) {
      merged.delete(key);
    } else {
      merged.set(key, patched(merged.get(key), value));
    }
  }
  return Object.fromEntries(merged);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

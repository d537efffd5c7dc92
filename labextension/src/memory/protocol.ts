/** What passes between the Memory tab and sidebar/memories.py and memory_actions.py. */

export interface Index {
  file: string;
  html: string;
  privateHtml: string;
  lines: number;
  maxLines: number;
  bytes: number;
  maxBytes: number;
  warning: string;
}

export interface Dispute {
  kind: 'conflict' | 'details' | 'half forgotten' | 'disagreement' | 'copy';
  /** The files of the other memories in it. */
  others: string[];
}

export interface Topic {
  id: string;
  /** Cells name a private memory by this. */
  key: string;
  version: string;
  name: string;
  /** Its name, unless the text opens with that. */
  title: string;
  /** One, or the two that a merge conflict left. */
  texts: [string, ...string[]];
  /** After a merge conflict, the front matter that only one side has, for each side. */
  versionDetails: string[];
  isCut: boolean;
  type: string;
  tags: string[];
  data: string[];
  author: string;
  date: string;
  private: boolean;
  stale: string;
  disputes: Dispute[];
}

export interface Forgotten {
  change: string;
  file: string;
  text: string;
}

export interface Finding {
  id: string;
  question: string;
  conclusion: string;
  /** From the project's root. */
  notebook: string;
  /** The same, from this notebook's folder. */
  path: string;
  cell: string;
  date: string;
  sources: string[];
  status: 'no change seen' | 'out of date' | 'not known';
  why: string;
}

export interface MemoryState {
  /** From the notebook's folder. Files are named from here. */
  folder?: string;
  index?: Index;
  topics?: Record<string, Topic>;
  forgotten?: Forgotten[];
  skipped?: string[];
}

export interface MemoryActions {
  search(given: { query: string }): string[];
  findings(given: { query: string; limit: number }): Finding[];
  remember(given: { text: string; private: boolean }): string;
  revise(given: {
    file: string;
    version: string;
    text?: string;
    data?: string[];
    side?: number;
  }): string;
  confirm(given: { file: string }): string;
  reconcile(given: { file: string; other: string }): string;
  share(given: { file: string }): string;
  forget(given: { file: string }): string;
  restore(given: { change: string }): string;
  saveIndex(given: Record<string, never>): null;
}

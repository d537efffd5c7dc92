/** Correct the output of a background agent that says "running", though its kernel has gone. */

import { isCodeCellModel } from '@jupyterlab/cells';
import { Signal } from '@lumino/signaling';
import { cellsOf } from './cells';
import type { Link, Phase } from './link';
import type { Task } from './protocol';

/** The kernel puts this on a task's output for as long as the task is unfinished. */
type Unfinished = { ctx_kernel_task?: { id: string; kernel: string } };

const RUN_AGAIN = 'Run the cell to start it again.';

export function isActive(task: Task): boolean {
  return task.state === 'running' || task.state === 'waiting';
}

export class TaskOutputs {
  private phase: Phase | undefined;

  constructor(private readonly link: Link) {
    link.changed.connect(this.onChanged, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
  }

  /** Only as the page learns what the kernel has. Later, an output may come ahead of its task. */
  private onChanged({ phase, panel }: Link): void {
    if (phase !== this.phase && (phase === 'live' || phase === 'not loaded')) {
      void panel.context.ready.then(() => this.link.phase === phase && this.correct());
    }
    this.phase = phase;
  }

  private correct(): void {
    for (const { outputs } of cellsOf(this.link.panel).filter(isCodeCellModel)) {
      for (let index = 0; index < outputs.length; index++) {
        const { ctx_kernel_task: shown } = outputs.get(index).metadata as Unfinished;
        const known = shown && this.link.state.tasks?.[shown.id];
        const task = known?.kernel === shown?.kernel ? known : undefined;
        if (shown && !(task && isActive(task))) {
          const next = task?.state === 'done' ? 'The Session tab has its report.' : RUN_AGAIN;
          const text = `${shown.id} · ${task?.state ?? 'not in this kernel'}\n${next}`;
          const data = { 'text/plain': text };
          outputs.set(index, { output_type: 'display_data', data, metadata: {} });
        }
      }
    }
  }
}

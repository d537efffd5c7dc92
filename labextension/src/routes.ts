/** Show the outputs that JupyterLab would drop, because it is not waiting for their request. */

import { type ICodeCellModel, isCodeCellModel } from '@jupyterlab/cells';
import type { IOutput } from '@jupyterlab/nbformat';
import type { KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';
import { cellsOf, cellWithId } from './cells';
import type { Link } from './link';
import { wasThisTabs } from './tab';

type Content = { transient?: { display_id?: string }; metadata?: Named; wait?: boolean };
/** The kernel names the outputs that it may redraw long after their cell has ended. */
type Named = { ctx_kernel_display?: { id: string; page: string } };
type Route = { cell: ICodeCellModel; displays: Map<string, number> };

const OUTPUTS = ['stream', 'display_data', 'execute_result', 'error'];

export class OutputRoutes {
  private readonly routes = new Map<string, Route>();

  constructor(private readonly link: Link) {
    link.panel.sessionContext.iopubMessage.connect(this.onMessage, this);
    link.changed.connect(this.adoptRunningCell, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
  }

  add(request: string, cell: ICodeCellModel): void {
    if (this.routes.get(request)?.cell !== cell) {
      this.routes.set(request, { cell, displays: new Map() });
      cell.trusted ||= !cell.outputs.length; // Saved outputs must not become trusted.
    }
  }

  /** After a reload in the middle of a turn. */
  private adoptRunningCell(): void {
    const { request = '', page, cell: id = '' } = this.link.state.activity ?? {};
    if (this.isFromBeforeReload(page) && !this.routes.has(request)) {
      const cell = cellWithId(this.link.panel, id);
      if (cell && isCodeCellModel(cell)) {
        this.add(request, cell);
      }
    }
  }

  private isFromBeforeReload(page: string | undefined): boolean {
    return Boolean(page) && page !== this.link.kernel?.clientId && wasThisTabs(page);
  }

  private onMessage(_: unknown, message: KernelMessage.IMessage): void {
    const type = message.header.msg_type;
    const { transient, ...content } = message.content as Content;
    const route = this.routes.get((message.parent_header as KernelMessage.IHeader).msg_id);
    if (type === 'update_display_data') {
      this.update(transient?.display_id ?? '', content);
    } else if (!route || route.cell.isDisposed) {
      return;
    } else if (type === 'clear_output') {
      route.cell.outputs.clear(content.wait);
      route.cell.trusted = true;
      route.displays.clear();
    } else if (OUTPUTS.includes(type)) {
      const length = route.cell.outputs.add({ ...content, output_type: type } as IOutput);
      route.displays.set(transient?.display_id ?? '', length - 1);
    }
  }

  private update(id: string, content: Content): void {
    const output = { ...content, output_type: 'display_data' } as IOutput;
    for (const { cell, displays } of this.routes.values()) {
      const index = displays.get(id) ?? Infinity;
      if (!cell.isDisposed && index < cell.outputs.length) {
        cell.outputs.set(index, output);
        return;
      }
    }
    if (this.isFromBeforeReload(content.metadata?.ctx_kernel_display?.page)) {
      for (const { outputs } of cellsOf(this.link.panel).filter(isCodeCellModel)) {
        const index = outputs
          .toJSON()
          .findIndex((each) => (each.metadata as Named)?.ctx_kernel_display?.id === id);
        if (index >= 0) {
          outputs.set(index, output);
        }
      }
    }
  }
}
